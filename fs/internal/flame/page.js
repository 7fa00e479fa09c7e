// The switches, zoom, search and tooltips. Names reach the page only through textContent.
const TOOLTIP_ROOM = 60; // pixels
const MIN_GRAPH_WIDTH = 200;
const LEFT_OUT = "[left out]";
const LEVELS = { all: [], program: [0], process: [1], thread: [1, 2] }; // positions in an entry of config.threads
const HINTS = {
  down: "Click to zoom; shift-click for callers and callees.",
  reversed: "Each frame is called by those below it.",
  around: "Its callers are above it, and its callees below.",
};

const page = document.documentElement;
const boxOfElement = new WeakMap();
const state = {
  mode: "down",
  root: "all",
  method: undefined, // the name that was last clicked
  zoomed: [], // a box of each graph: one, or the callees' and the callers'
  search: null,
};

function element(tag, attributes) {
  const made = document.createElementNS(page.namespaceURI, tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  return made;
}

function shapeElement({ box, x, width, isCaller }, y) {
  const [label, height, fill] = [labelOf(box, width), rules.rowHeight - 1, fillOf(box)];
  // A nested svg clips its text, whatever the font, but costs more than a group.
  const shape = label ? element("svg", { x, y, width, height }) : element("g");
  const area = label ? { width, height } : { x, y, width, height };
  shape.append(element("rect", { ...area, fill }));
  const isMark = nameOf(box)?.mark;
  if (isMark && label) shape.append(element("rect", { ...area, fill: "url(#hatch)" }));
  if (label) shape.appendChild(element("text", { x: 3, y: 13 })).textContent = label;
  const isFocus = state.mode === "around" && !box.parent;
  const classes = [isMark && "mark", isFocus ? "focus" : isCaller && "caller", state.search && matchClass(box)].filter(Boolean);
  if (classes.length > 0) shape.setAttribute("class", classes.join(" "));
  boxOfElement.set(shape, box);
  return shape;
}

function draw() {
  const around = state.mode === "around";
  for (const button of byId("modes").children) button.setAttribute("aria-pressed", button.id === state.mode);
  for (const button of byId("roots").children) {
    button.setAttribute("aria-pressed", button.id === (around ? "all" : state.root));
    button.disabled = around;
  }
  byId("hint").textContent = HINTS[state.mode];
  byId("lacks").textContent = around || state.root === "all" ? "" : config.threadsNote;
  byId("tooltip").hidden = true;

  const top = byId("header").offsetHeight;
  const graphWidth = Math.max(page.getBoundingClientRect().width - 2 * rules.margin, MIN_GRAPH_WIDTH);
  const screenRows = Math.floor((innerHeight - top - TOOLTIP_ROOM) / rules.rowHeight);
  let rows = layOut(state.zoomed[0], graphWidth, Math.max(rules.freeRows, screenRows - 2), Infinity);
  if (around) {
    const most = Math.max(Math.floor(screenRows / 3), 3); // so that the method itself is on the screen
    rows = [...layOut(state.zoomed[1], graphWidth, most, most).slice(1).reverse(), ...rows];
  }
  const drawn = document.createDocumentFragment();
  rows.forEach((row, depth) => row.forEach((placed) => drawn.append(shapeElement(placed, depth * rules.rowHeight))));
  byId("frames").replaceChildren(drawn);
  byId("frames").setAttribute("transform", `translate(0 ${top})`);
  page.setAttribute("height", Math.max(top + rows.length * rules.rowHeight + TOOLTIP_ROOM, innerHeight));
}

// Returns the name of the most width, among those that are wanted, given the width that each has.
function widestName(widths, isWanted) {
  return names.reduce((best, _, name) => (isWanted(name) && widths[name] > (widths[best] ?? 0) ? name : best), undefined);
}

const rowsWidth = (from, to) => widthOf(allRows.value[to] - allRows.value[from], allRows.base[to] - allRows.base[from]);

function hottestName() {
  const widths = new Float64Array(names.length);
  allRows.node.forEach((node, row) => (widths[nodes.name[node]] += rowsWidth(row, row + 1)));
  return widestName(widths, (name) => !names[name].mark) ?? widestName(widths, () => true);
}

function widestMatch() {
  const widths = new Float64Array(names.length);
  const countedTo = new Int32Array(names.length); // recursion counts once
  for (let node = 1; node < nodes.count; node++) {
    const name = nodes.name[node];
    if (!state.search.matches[name] || node < countedTo[name]) continue;
    countedTo[name] = nodes.after[node];
    widths[name] += rowsWidth(...[node, nodes.after[node]].map((at) => firstRowFrom(allRows, at, 0, allRows.count)));
  }
  return widestName(widths, () => true);
}

// Makes the graphs anew, which also closes their folds.
function show(change) {
  Object.assign(state, change);
  const folds = byId("fold").checked;
  if (state.mode === "around") {
    state.method ??= hottestName();
    state.zoomed = [false, true].map((upward) => methodBox({ rows: allRows, upward, folds }, state.method));
  } else {
    state.zoomed = [rootBox({ rows: state.root === "all" ? allRows : threadRows, upward: state.mode === "reversed", folds }, LEVELS[state.root])];
  }
  draw();
  scrollTo(0, 0);
}

const boxAt = (event) => boxOfElement.get(event.target.parentNode);

function onClick(event) {
  const box = boxAt(event);
  if (!box) return;
  const isMethod = nameOf(box) && nameOf(box).mark !== LEFT_OUT;
  if (isMethod) state.method = box.name;
  if (isMethod && event.shiftKey) return show({ mode: "around" });
  if (state.mode === "around" && !box.parent) return show({ method: box.name });
  const graph = state.zoomed.findIndex((zoomed) => zoomed.graph === box.graph);
  if (!box.open || box.leadsTo) {
    state.zoomed[graph] = box.leadsTo ?? box;
    draw();
    return scrollTo(0, 0);
  }
  box.open();
  for (let above = state.zoomed[graph]; above; above = above.parent) {
    if (above === box) state.zoomed[graph] = box.parent; // what was zoomed into went with the fold
  }
  draw();
}

function showTooltip(event) {
  const box = event.type === "mousemove" && boxAt(event);
  const tooltip = byId("tooltip");
  tooltip.hidden = !box;
  if (!box) return;
  tooltip.textContent = box.description ??= describe(box);
  const left = Math.min(event.clientX + 12, page.getBoundingClientRect().width - tooltip.offsetWidth - rules.margin);
  const fitsBelow = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(left, 0)}px`;
  tooltip.style.top = `${Math.max(event.pageY + (fitsBelow ? 16 : -8 - tooltip.offsetHeight), 0)}px`;
}

// Plain text is the default because names are full of ( * [ and dots.
function matcher(query) {
  if (/^\/.+\/$/.test(query)) {
    const pattern = new RegExp(query.slice(1, -1));
    return (text) => pattern.test(text);
  }
  const lower = query.toLowerCase();
  return (text) => text.toLowerCase().includes(lower);
}

// Finds which names match, the innermost match of each node's stack, and the samples that have one.
function find(query) {
  const isMatch = matcher(query);
  const matches = names.map(({ full, plain }) => isMatch(full) || (plain !== full && isMatch(plain)));
  const innermost = new Int32Array(nodes.count);
  for (let node = 1; node < nodes.count; node++) innermost[node] = matches[nodes.name[node]] ? node : innermost[nodes.parent[node]];
  const isGap = (node) => node > 0 && names[nodes.name[node]].mark === LEFT_OUT;
  const parts = [];
  let exact = true;
  allRows.node.forEach((node, row) => {
    if (innermost[node] > 0) parts.push(node, row, row + 1);
    else exact &&= !isGap(node) && !isGap(nodes.parent[node]);
  });
  return { matches, innermost, summary: `Matched: ${exact ? "" : "at least "}${measures(weigh(allRows, parts))}` };
}

// A box that hides a match is marked too, in a paler colour.
function matchClass(box) {
  const { matches, innermost } = state.search;
  if (nameOf(box) && matches[box.name]) return "match";
  let holds = box.names.some((name) => matches[name]);
  for (const { graph, parts } of box.members ?? []) {
    eachPart(parts, (node, from, to) => {
      if (graph.upward && node > 0) holds ||= innermost[node] > 0;
      else for (let row = from; row < to && !holds; row++) holds = innermost[graph.rows.node[row]] >= Math.max(node, 1);
    });
  }
  return holds && "holds";
}

function search() {
  const query = byId("search").value.trim();
  state.search = null;
  try {
    if (query) state.search = find(query);
    byId("matched").textContent = state.search?.summary ?? "";
  } catch (error) {
    byId("matched").textContent = error.message;
  }
}

function reset() {
  byId("search").value = "";
  search();
  show({ mode: state.mode === "around" ? "down" : state.mode });
}

function onKey(event) {
  const typing = event.target === byId("search");
  if (event.key === "Escape") {
    reset();
  } else if (event.key === "Enter" && typing && state.search) {
    const method = widestMatch();
    if (method !== undefined) show({ mode: "around", method });
  } else if ((event.key === "f" && (event.ctrlKey || event.metaKey)) || (event.key === "/" && !typing)) {
    event.preventDefault();
    byId("search").focus();
  }
}

page.removeAttribute("viewBox");
page.setAttribute("width", "100%");
page.classList.add("live");
byId("still").remove();
byId("overlay").removeAttribute("display");
for (const button of byId("modes").children) button.addEventListener("click", () => show({ mode: button.id }));
for (const button of byId("roots").children) button.addEventListener("click", () => show({ root: button.id }));
byId("notes").addEventListener("click", () => {
  byId("notes").classList.add("whole");
  draw();
});
byId("fold").addEventListener("change", () => show({}));
byId("reset").addEventListener("click", reset);
byId("search").addEventListener("input", () => {
  search();
  draw();
});
byId("frames").addEventListener("click", onClick);
byId("frames").addEventListener("mousedown", (event) => event.shiftKey && event.preventDefault()); // it would select text
byId("frames").addEventListener("mousemove", showTooltip);
byId("frames").addEventListener("mouseleave", showTooltip);
addEventListener("keydown", onKey);
addEventListener("resize", draw);
show({});
