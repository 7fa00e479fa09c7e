// Lays boxes out and puts them into words, as shapes.go does.
const MAX_SHAPES = 8000;
const MAX_CALLERS = 8; // rows above the box that is zoomed into
const MIN_MAGNIFICATION = 8; // of a click on boxes that are too small to draw

function restBox(members) {
  const sum = (key) => members.reduce((total, box) => total + box[key], 0);
  const [{ graph, parent }] = members;
  return { graph, parent, members, kind: "rest", names: [], samples: sum("samples"), value: sum("value"), base: sum("base"), width: sum("width") };
}

// Returns the rows above a box. Of many, the outer ones share a row that leads to the innermost of them.
function callersOf(box) {
  const callers = [];
  for (let caller = box.parent; caller; caller = caller.parent) callers.push(caller);
  callers.reverse();
  if (callers.length > MAX_CALLERS) {
    const hidden = callers.slice(1, 2 - MAX_CALLERS);
    const count = hidden.reduce((sum, caller) => sum + caller.frames, 0);
    callers.splice(1, hidden.length, { ...hidden.at(-1), kind: "root", text: `… ${count} frames`, names: hidden.flatMap((caller) => caller.names), leadsTo: hidden.at(-1) });
  }
  return callers;
}

// Returns rows of { box, x, width }, in pixels. Of the rows from the zoomed box on, freeRows need not earn their room.
function layOut(zoomed, graphWidth, freeRows, maxRows) {
  const pixels = graphWidth / zoomed.width;
  const place = (row, siblings, x, isLast) => {
    let rest = [], restWidth = 0;
    const endRest = () => {
      if (restWidth >= rules.minBoxWidth / 2) row.push({ box: restBox(rest), x, width: restWidth });
      x += restWidth;
      rest = [];
      restWidth = 0;
    };
    for (const box of siblings) {
      const width = box.width * pixels;
      if (isLast || width < rules.minBoxWidth) {
        rest.push(box);
        if ((restWidth += width) >= graphWidth / MIN_MAGNIFICATION && !isLast) endRest();
      } else {
        row.push({ box: folded(box), x, width });
        x += width;
      }
    }
    endRest();
    return row;
  };
  const rows = callersOf(zoomed).map((box) => [{ box, x: rules.margin, width: graphWidth, isCaller: true }]);
  let row = zoomed.members ? place([], zoomed.members, rules.margin, false) : [{ box: zoomed, x: rules.margin, width: graphWidth }];
  for (let depth = 0, shapes = 0; row.length > 0; depth++) {
    rows.push(row);
    shapes += row.length;
    const parents = row.filter(({ box }) => box.kind !== "rest");
    const legible = parents.reduce((sum, { width }) => sum + (width >= rules.minTextWidth ? width : 0), 0) / graphWidth;
    const isLast = (depth >= freeRows && legible < rules.minLegible) || depth >= maxRows || shapes >= MAX_SHAPES;
    row = parents.reduce((next, { box, x }) => place(next, below(box), x, isLast), []);
  }
  return rows;
}

function fitting(text, chars) {
  let start = "";
  for (const char of text) {
    if ((chars -= char.codePointAt(0) >= rules.firstWide ? 2 : 1) < 0) break;
    start += char;
  }
  return start;
}

const fits = (text, chars) => fitting(text, chars) === text;
const shorten = (text, chars) => (fits(text, chars) ? text : fitting(text, chars - 1) + "…");

function fit({ full, plain, classChars, methodChars }, chars) {
  if (chars < 3) return "";
  const ending = (count) => [...plain].slice(-count).join("");
  return [full, plain, ending(classChars)].find((form) => fits(form, chars)) ?? shorten(ending(methodChars), chars);
}

function labelOf(box, width) {
  const chars = Math.floor((width - rules.textPadding) / rules.charWidth);
  if (width < rules.minTextWidth) return "";
  if (box.kind === "rest") return [config.restText, "…"].find((text) => fits(text, chars));
  if (box.kind === "root") return shorten(box.text, chars);
  if (box.kind === "frame") return fit(names[box.name], chars);
  const sign = config.foldSigns[box.kind];
  const count = chars >= 16 ? ` +${box.frames - 1}` : "";
  return sign + fit(names[box.name], chars - sign.length - count.length) + count;
}

const nameOf = (box) => (box.kind === "root" || box.kind === "rest" ? undefined : names[box.name]);
const changeOf = ({ value, base }) => value / scale.now - base / scale.base;

function fillOf(box) {
  if (scale.differential) {
    const shades = palette.changes.length >> 1;
    return palette.changes[shades + Math.round(Math.min(Math.max(changeOf(box) / palette.fullChange, -1), 1) * shades)];
  }
  const name = nameOf(box);
  if (!name) return palette[box.kind];
  return name.mark ? palette.mark : palette.tiers[tierOf(box).tier][name.shade];
}

const figure = (measured) => (scale.factor * measured).toFixed(scale.decimals);

function amount(value) {
  const unit = scale.multiples.findLast(({ size }) => value >= size) ?? scale.multiples[0];
  return `${Math.round((value / unit.size) * 100) / 100} ${unit.name}`;
}

function measures({ samples, value, base }) {
  const now = figure(value / scale.now) + scale.unit;
  if (scale.differential) return `${now} now, ${figure(base / scale.base)}${scale.unit} in the base`;
  return `${now}, ${samples} sample${samples === 1 ? "" : "s"}, ${amount(value)}`;
}

function figures(box) {
  if (!scale.differential) return measures(box);
  const change = changeOf(box);
  return `${change < 0 ? "" : "+"}${figure(change)}${scale.change}: ${measures(box)}\n${amount(box.value)} now, ${amount(box.base)} in the base`;
}

function listNames(ids) {
  const most = 8;
  const lines = ids.slice(0, most).map((id) => `  ${fit(names[id], 80)}`);
  return ids.length > most ? [...lines, `  and ${ids.length - most} more`] : lines;
}

function describe(box) {
  if (box.kind === "root") return [box.text, figures(box)].join("\n");
  if (box.kind === "rest") return [config.restText, figures(box), "Click to see the frames here."].join("\n");
  const name = names[box.name];
  const { tier, mixed } = tierOf(box);
  const lines = [name.full];
  if (!scale.differential && config.tiers[tier]) lines.push(`${config.tiers[tier]}${mixed ? " among other tiers" : ""}, ${name.image}`);
  if (name.mark) lines.push(name.explanation);
  if (box.open) lines.push(config.foldTexts[box.kind].replace("%d", box.frames));
  lines.push(figures(box));
  const own = (key) => below(box).reduce((left, callee) => left - callee[key], box[key]);
  const self = { samples: own("samples"), value: own("value"), base: own("base") };
  if (!box.graph.upward && below(box).length > 0 && self.value + self.base > 0) lines.push(`self: ${measures(self)}`);
  if (box.open) lines.push("Click to open:", ...listNames([...new Set(box.names)]));
  return lines.join("\n");
}
