// Zoom, search and tooltips. The data is scriptData in data.go. Names reach the page only through textContent.
"use strict";
(() => {
  const MIN_FRAME_PX = 2; // narrower neighbours are drawn as one box,
  const MAX_RUN_PX = 40; // which is narrow itself, so that a click on it magnifies them
  const TOOLTIP_ROOM_PX = 120;

  const byId = (id) => document.getElementById(id);
  const page = document.documentElement;
  const data = JSON.parse(byId("data").textContent);
  const { scale } = data;
  const measure = (i) => [data.value[i] / scale.now, data.differential ? data.base[i] / scale.base : 0];
  const whole = measure(0)[0] + measure(0)[1];
  const frames = buildFrames();
  const root = frames[0];
  const frameOfElement = new WeakMap();
  let zoomed = root;

  // x and width are parts of the whole graph; now and base are shares or rates of each profile.
  function buildFrames() {
    const omitted = new Set(data.omitted);
    const path = [];
    return data.depth.map((depth, i) => {
      const parent = path[depth - 1];
      const previous = parent?.children.at(-1);
      const [now, base] = measure(i);
      path[depth] = {
        depth, parent, now, base,
        children: [],
        name: data.names[data.name[i]],
        place: data.places[data.place[i]],
        fill: data.fills[data.fill[i]],
        samples: data.samples[i],
        value: data.value[i],
        omitted: omitted.has(i),
        x: previous ? previous.x + previous.width : (parent?.x ?? 0),
        width: (now + base) / whole,
      };
      parent?.children.push(path[depth]);
      return path[depth];
    });
  }

  // A run stands for neighbours that are too narrow to draw.
  function runOf(members) {
    if (members.length === 1) return { ...members[0], matches: members[0].holdsMatch };
    const sum = (key) => members.reduce((total, frame) => total + frame[key], 0);
    return {
      ...members[0], members,
      name: `${members.length} narrow frames`, place: "", fill: root.fill, omitted: false,
      width: sum("width"), now: sum("now"), base: sum("base"), samples: sum("samples"), value: sum("value"),
      matches: members.some((frame) => frame.holdsMatch),
    };
  }

  function element(tag, attributes) {
    const made = document.createElementNS(page.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  }

  function ending(name, pixels) {
    const room = Math.floor(pixels / data.charWidth);
    if (name.length <= room) return name;
    return room < 3 ? "" : "…" + [...name].slice(1 - room).join("");
  }

  function frameElement(frame, x, width, isCaller) {
    const box = element("svg", { x, width, y: frame.depth * data.rowHeight, height: data.rowHeight });
    box.classList.add("zoomable");
    box.classList.toggle("caller", isCaller);
    box.classList.toggle("match", Boolean(frame.matches));
    box.append(element("rect", { width: "100%", height: "100%", fill: frame.fill }));
    const label = frame.members ? "" : ending(frame.name, width - 6);
    if (label) box.appendChild(element("text", { x: 3, y: 13 })).textContent = label;
    frameOfElement.set(box, frame);
    return box;
  }

  function draw() {
    const graphWidth = Math.max(page.getBoundingClientRect().width - 2 * data.margin, 2 * MAX_RUN_PX);
    const scale = graphWidth / zoomed.width;
    const drawn = document.createDocumentFragment();
    let depth = 0;
    const place = (frame) => {
      drawn.append(frameElement(frame, data.margin + (frame.x - zoomed.x) * scale, frame.width * scale, false));
      depth = Math.max(depth, frame.depth);
    };
    for (let caller = zoomed.parent; caller; caller = caller.parent) {
      drawn.append(frameElement(caller, data.margin, graphWidth, true));
    }
    const rows = [zoomed.members ?? [zoomed]]; // grows as it is walked
    for (const siblings of rows) {
      let run = [];
      const endRun = () => {
        const whole = run.length > 0 && runOf(run);
        if (whole && whole.width * scale >= MIN_FRAME_PX / 2) place(whole);
        run = [];
      };
      for (const frame of siblings) {
        if (frame.width * scale >= MIN_FRAME_PX) {
          endRun();
          place(frame);
          rows.push(frame.children);
        } else {
          run.push(frame);
          if ((frame.x + frame.width - run[0].x) * scale >= MAX_RUN_PX) endRun();
        }
      }
      endRun();
    }
    byId("frames").replaceChildren(drawn);
    byId("reset").disabled = zoomed === root;
    page.setAttribute("height", data.top + (depth + 1) * data.rowHeight + TOOLTIP_ROOM_PX);
  }

  function zoom(frame) {
    zoomed = frame;
    byId("tooltip").hidden = true;
    draw();
  }

  const figure = (measured) => (scale.factor * measured).toFixed(scale.decimals);

  function measures({ now, base }) {
    const shown = figure(now) + scale.unit;
    return data.differential ? `${shown} now, ${figure(base)}${scale.unit} in the base` : shown;
  }

  function describe(frame) {
    const change = frame.now - frame.base;
    const figures = data.differential
      ? `${change < 0 ? "" : "+"}${figure(change)}${scale.change}: ${measures(frame)}`
      : `${measures(frame)}, ${frame.samples} samples, ${frame.value} ${data.unit}`;
    const advice = frame.omitted && "Left out to keep this file small; a narrower view, such as under/NAME, has them.";
    return [frame.name, frame.place, figures, advice].filter(Boolean).join("\n");
  }

  function showTooltip(event) {
    const frame = frameAt(event);
    const tooltip = byId("tooltip");
    tooltip.hidden = !frame;
    if (!frame) return;
    tooltip.textContent = describe(frame);
    const left = Math.min(event.clientX + 12, page.getBoundingClientRect().width - tooltip.offsetWidth - data.margin);
    const fitsBelow = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${event.pageY + (fitsBelow ? 16 : -8 - tooltip.offsetHeight)}px`;
  }

  const frameAt = (event) => frameOfElement.get(event.target.parentNode);

  // Plain text is the default because names are full of ( * [ and dots.
  function matcher(query) {
    if (/^\/.+\/$/.test(query)) {
      const pattern = new RegExp(query.slice(1, -1));
      return (name) => pattern.test(name);
    }
    const lower = query.toLowerCase();
    return (name) => lower !== "" && name.toLowerCase().includes(lower);
  }

  // Marks the matches and says what share of all samples has one on its stack, counting each sample once.
  function mark(isMatch) {
    const found = { now: 0, base: 0 };
    let unseen = false;
    for (const frame of frames) {
      const counted = frame.parent?.underMatch;
      frame.holdsMatch = frame.matches = frame !== root && !frame.omitted && isMatch(frame.name);
      frame.underMatch = counted || frame.matches;
      unseen ||= frame.omitted && !counted;
      if (frame.matches && !counted) {
        found.now += frame.now;
        found.base += frame.base;
        for (let caller = frame.parent; caller && !caller.holdsMatch; caller = caller.parent) caller.holdsMatch = true;
      }
    }
    return `Matched: ${unseen ? "at least " : ""}${measures(found)}`;
  }

  function search() {
    const query = byId("search").value.trim();
    try {
      const result = mark(matcher(query));
      byId("matched").textContent = query && result;
    } catch (error) {
      mark(() => false);
      byId("matched").textContent = error.message;
    }
    draw();
  }

  function onKey(event) {
    if (event.key === "Escape") {
      byId("search").value = "";
      zoomed = root;
      search();
    } else if (event.key === "f" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      byId("search").focus();
    }
  }

  page.removeAttribute("viewBox");
  page.setAttribute("width", "100%");
  byId("overlay").removeAttribute("display");
  byId("frames").addEventListener("click", (event) => frameAt(event) && zoom(frameAt(event)));
  byId("frames").addEventListener("mousemove", showTooltip);
  byId("frames").addEventListener("mouseleave", showTooltip);
  byId("reset").addEventListener("click", () => zoom(root));
  byId("search").addEventListener("input", search);
  addEventListener("keydown", onKey);
  addEventListener("resize", draw);
  draw();
})();
