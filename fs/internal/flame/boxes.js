// Merges stacks into boxes, as boxes.go does, but in either direction and under any root. Only what is drawn is merged.
//
// A box's samples are its `parts`: a flat list of triples, each a node and a range of rows whose stacks go through it.
// A graph is { rows, upward, folds }.

// Upward, neighbours become one part. Downward a range must stay within one list, whose rows are in order.
function addPart({ upward }, parts, node, from, to) {
  const last = parts.length - 3;
  if (upward && parts[last] === node && parts[last + 2] === from) parts[last + 2] = to;
  else parts.push(node, from, to);
}

function eachPart(parts, visit) {
  for (let i = 0; i < parts.length; i += 3) visit(parts[i], parts[i + 1], parts[i + 2]);
}

function firstRowFrom(rows, node, from, to) {
  while (from < to) {
    const middle = (from + to) >> 1;
    if (rows.node[middle] < node) from = middle + 1;
    else to = middle;
  }
  return from;
}

// Visits the parts that are one frame further. Upward, the root leads to each stack's innermost frame.
function step({ rows, upward }, parts, visit) {
  eachPart(parts, (node, from, to) => {
    if (upward && node === 0) {
      for (let row = from; row < to; row++) visit(rows.node[row], row, row + 1);
    } else if (upward) {
      if (nodes.parent[node] > 0) visit(nodes.parent[node], from, to);
    } else {
      if (rows.node[from] === node) from++;
      for (let child = node + 1; from < to; child = nodes.after[child]) {
        if (rows.node[from] >= nodes.after[child]) continue;
        const end = firstRowFrom(rows, nodes.after[child], from, to);
        visit(child, from, end);
        from = end;
      }
    }
  });
}

const widthOf = (value, base) => (value / scale.now + base / scale.base) / scale.whole;

function weigh(rows, parts) {
  let samples = 0, value = 0, base = 0;
  eachPart(parts, (_, from, to) => {
    samples += rows.samples[to] - rows.samples[from];
    value += rows.value[to] - rows.value[from];
    base += rows.base[to] - rows.base[from];
  });
  return { samples, value, base, width: widthOf(value, base) };
}

function newBox(graph, kind, parent, name, parts) {
  const { samples, value, base, width } = weigh(graph.rows, parts);
  return { graph, kind, parent, name, parts, samples, value, base, width, frames: 1, names: kind === "frame" ? [name] : [], below: null };
}

const widestFirst = (a, b) => b.width - a.width || a.name - b.name;

function group(parent, parts) {
  const byName = new Map();
  eachPart(parts, (node, from, to) => {
    const same = byName.get(nodes.name[node]);
    if (same) addPart(parent.graph, same, node, from, to);
    else byName.set(nodes.name[node], [node, from, to]);
  });
  return Array.from(byName, ([name, same]) => newBox(parent.graph, "frame", parent, name, same)).sort(widestFirst);
}

function below(box) {
  if (!box.below) {
    const parts = [];
    step(box.graph, box.parts, (node, from, to) => parts.push(node, from, to));
    box.below = group(box, parts);
  }
  return box.below;
}

// Returns the box of some lists of rows. Each of levels is a position in config.threads' entries, and adds a row.
function rootBox(graph, levels, lists = graph.rows.starts.slice(1).map((_, i) => i), parent = null, text = "all") {
  const box = newBox(graph, "root", parent, 0, lists.flatMap((list) => [0, graph.rows.starts[list], graph.rows.starts[list + 1]]));
  box.text = text;
  if (levels.length > 0) {
    const byText = new Map();
    for (const list of lists) {
      const key = config.threads[list][levels[0]];
      byText.set(key, byText.get(key) ?? []).get(key).push(list);
    }
    box.below = Array.from(byText, ([key, same]) => rootBox(graph, levels.slice(1), same, box, key)).sort(widestFirst);
  }
  return box;
}

// Returns the box of all calls of a method. A stack that has several counts once, from the outermost.
function methodBox(graph, name) {
  const parts = [];
  for (let node = 1; node < nodes.count; ) {
    if (nodes.name[node] !== name) {
      node++;
      continue;
    }
    const [from, to] = [node, nodes.after[node]].map((at) => firstRowFrom(graph.rows, at, 0, graph.rows.count));
    if (from < to) parts.push(node, from, to);
    node = nodes.after[node];
  }
  return newBox(graph, "frame", null, name, parts);
}

function tierOf({ graph: { rows }, parts }) {
  const widths = new Array(palette.tiers.length).fill(0);
  const first = labels[nodes.label[parts[0]]].tier;
  let mixed = false;
  eachPart(parts, (node, from, to) => {
    const label = labels[nodes.label[node]];
    widths[label.tier] += widthOf(rows.value[to] - rows.value[from], rows.base[to] - rows.base[from]);
    mixed ||= label.mixed || label.tier !== first;
  });
  return { tier: widths.indexOf(Math.max(...widths)), mixed };
}

// Returns what is drawn for a box: itself, or the fold that starts with it. A fold's open() undoes it.
function folded(box) {
  if (box.kind !== "frame" || !box.parent || !box.graph.folds) return box;
  if (box.parent.kind !== "root") return foldRun(box);
  if (box.graph.upward) return box; // the innermost frames are what a reversed graph is for
  if (box.trunk === undefined) {
    const trunk = chain(foldRun(box), foldRun);
    box.trunk = trunk.length > rules.longestTrunk && foldChain("trunk", trunk.slice(0, trunk.length - rules.trunkShown + 1), () => (box.trunk = false));
  }
  return box.trunk || foldRun(box);
}

const foldRun = (box) => (box.run ??= repeats(box) ? foldRecursion(box) : foldLibrary(box));

const layer = (box) => Math.min(tierOf(box).tier, config.tiers.indexOf("interpreted"));

function foldLibrary(box) {
  const unnamed = names[box.name].mark === "[unknown]";
  if (!unnamed && !names[box.name].library) return box;
  const first = layer(box);
  const continues = (next) => (unnamed ? next.name === box.name : names[next.name].library && layer(next) === first && !repeats(next));
  const run = chain(box, (next) => continues(next) && next);
  if (run.length <= rules.fewestFolded) return box;
  return foldChain(unnamed ? "unnamed" : "library", run, () => run.forEach((member) => (member.run = member)));
}

function repeats(box) {
  for (let caller = box.parent; caller && !names[box.name].mark; caller = caller.parent) {
    if (caller.names.includes(box.name)) return true;
  }
  return false;
}

function foldRecursion(box) {
  if ((box.opened = box.parent.opened)) return box;
  const seen = new Set();
  for (let caller = box.parent; caller; caller = caller.parent) {
    for (const name of caller.names) if (!names[name].mark) seen.add(name);
  }
  const held = new Set([box.name]);
  const exits = [];
  let frames = 0;
  for (let inside = box.parts; inside.length > 0; frames++) {
    const deeper = [];
    step(box.graph, inside, (node, from, to) => {
      const stays = seen.has(nodes.name[node]);
      if (stays) held.add(nodes.name[node]);
      addPart(box.graph, stays ? deeper : exits, node, from, to);
    });
    inside = deeper;
  }
  if (frames < rules.fewestFolded) return box;
  const fold = { ...box, kind: "recursion", frames, names: [...held], open: () => Object.assign(box, { run: box, opened: true }) };
  fold.below = group(fold, exits);
  return fold;
}

function chain(first, take) {
  const boxes = [first];
  for (;;) {
    const [widest] = below(boxes.at(-1));
    const next = widest && widest.width >= rules.chainShare * first.width && take(widest);
    if (!next) return boxes;
    boxes.push(next);
  }
}

function foldChain(kind, boxes, open) {
  const held = boxes.slice(0, -1);
  const fold = { ...boxes[0], kind, open, frames: held.reduce((sum, box) => sum + box.frames, 0), names: held.flatMap((box) => box.names) };
  fold.below = group(fold, [boxes.at(-1), ...held.flatMap((box) => below(box).slice(1))].flatMap((box) => box.parts));
  return fold;
}
