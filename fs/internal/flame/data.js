// Reads what data.go wrote.
const byId = (id) => document.getElementById(id);
const config = JSON.parse(byId("config").textContent);
const { rules, scale, palette } = config;

function numberReader(text) {
  const [last, leading] = config.digits.map((digits) => digits.length);
  const values = new Uint8Array(128);
  [...config.digits.join("")].forEach((digit, value) => (values[digit.charCodeAt(0)] = value));
  let at = 0;
  return () => {
    for (let n = 0; ; ) {
      const value = values[text.charCodeAt(at++)];
      if (value >= last) n = n * leading + value - last + 1;
      else return n * last + value;
    }
  };
}

const nextNumber = numberReader(byId("numbers").textContent);

const names = byId("names").textContent.split("\n").slice(1, -1).map((line) => {
  const [full, plain = full] = line.split("\t");
  const image = config.images[nextNumber()];
  const flags = nextNumber();
  const [mark, explanation] = config.marks[nextNumber() - 1] ?? [];
  return { full, plain, image, mark, explanation, shade: flags >> 1, library: (flags & 1) === 1, classChars: nextNumber(), methodChars: nextNumber() };
});

const labels = Array.from({ length: nextNumber() }, () => {
  const name = nextNumber();
  const flags = nextNumber();
  return { name, tier: flags >> 1, mixed: (flags & 1) === 1 };
});

// Columns. Node 0 is the root, and a node's descendants follow it, up to its `after`.
const nodes = (() => {
  const count = nextNumber();
  const [label, name, parent, after] = Array.from({ length: 4 }, () => new Int32Array(count));
  const lastChild = new Int32Array(labels.length);
  const hasSibling = new Uint8Array(count);
  for (let node = 1, caller = 0; node < count; node++) {
    const number = nextNumber();
    if (number >= 4) lastChild[label[caller]] = (number >> 2) - 1;
    label[node] = lastChild[label[caller]];
    name[node] = labels[label[node]].name;
    parent[node] = caller;
    hasSibling[node] = number & 2;
    if (number & 1) {
      caller = node;
      continue;
    }
    let ended = node;
    for (; ended > 0 && !hasSibling[ended]; ended = parent[ended]) after[ended] = node + 1;
    after[ended] = node + 1;
    caller = parent[ended];
  }
  return { count, label, name, parent, after };
})();

// A table is lists of rows, each list in the order of its nodes. So the samples under a node are one range of a list,
// and as the weights are running sums, a subtraction gives theirs.
function readRows() {
  const [lists, count, period, basePeriod] = Array.from({ length: 4 }, nextNumber);
  const [samples, value, base] = Array.from({ length: 3 }, () => new Float64Array(count + 1));
  const table = { count, starts: [0], node: new Int32Array(count), samples, value, base };
  for (let list = 0, row = 0; list < lists; list++) {
    const end = row + nextNumber();
    for (let node = 0; row < end; row++) {
      table.node[row] = node += nextNumber();
      value[row + 1] = value[row] + nextNumber() * period;
      if (scale.differential) base[row + 1] = base[row] + nextNumber() * basePeriod;
      else samples[row + 1] = samples[row] + nextNumber();
    }
    table.starts.push(end);
  }
  return table;
}

const allRows = readRows();
const threadRows = ((table) => (table.count > 0 ? table : allRows))(readRows());
