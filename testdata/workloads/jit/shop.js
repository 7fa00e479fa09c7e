// Workloads whose answers are known. It says "ready", and runs those that its arguments name, each after a line of input.
const fs = require('fs');
const vm = require('vm');
const { Worker, isMainThread } = require('worker_threads');

// The thread's own CPU time, in seconds. process.cpuUsage would count the compiler's and the collector's threads too.
const schedstat = fs.openSync('/proc/thread-self/schedstat', 'r');
const line = Buffer.alloc(64);
function clock() {
  process.cpuUsage(); // has the kernel bring the file up to date
  return parseInt(line.latin1Slice(0, fs.readSync(schedstat, line, 0, line.length, 0))) / 1e9;
}

let sink = 1;

class Cart {
  total(until) {
    while (clock() < until) {
      for (let i = 0, n = sink; i < 2e5 || (sink = n, false); i++) n = (n * 3 + i) & 0xffff; // hot 1
    }
  }

  static tax(until) {
    while (clock() < until) {
      for (let i = 0, n = sink; i < 2e5 || (sink = n, false); i++) n = (n * 5 + i) & 0xffff; // hot 2
    }
  }
}

const shop = {};
shop.ship = function (until) {
  while (clock() < until) {
    for (let i = 0, n = sink; i < 2e5 || (sink = n, false); i++) n = (n * 7 + i) & 0xffff; // hot 3
  }
};

// An interpreted loop runs well past its time, so each goal is counted from what the function has had so far.
function split() {
  const parts = [(until) => new Cart().total(until), Cart.tax, shop.ship];
  const spent = [0, 0, 0];
  for (let round = 1; round <= 3; round++) {
    for (let i = 0; i < 3; i++) {
      const start = clock();
      parts[i](start + round * [0.24, 0.12, 0.04][i] - spent[i]);
      spent[i] += clock() - start;
    }
  }
}

function spin(seconds) {
  const until = clock() + seconds;
  while (clock() < until) {
    for (let i = 0; i < 5e4; i++) sink = (sink + i) & 0xffff;
  }
}

// It needs --expose-gc and --allow-natives-syntax.
function churn() {
  const comm = fs.openSync('/proc/thread-self/comm', 'w');
  const log = (text) => fs.writeSync(comm, text);
  const [prepare, optimize] = eval('[(f) => %PrepareFunctionForOptimization(f), (f) => %OptimizeFunctionOnNextCall(f)]');
  for (let n = 0; n < 150; n++) {
    const name = `made_${String(n).padStart(3, '0')}`;
    let made = vm.runInThisContext(`(function ${name}(log, turn, spin, seconds) { log(turn); spin(seconds); log('making'); })`);
    if (n % 2) {
      prepare(made);
      made(String, '', Number, 0); // calls that have had several targets are not given up when they get another
      made(Number, '', String, 0);
      optimize(made);
    }
    made(log, `turn-${n % 7}`, spin, 0.003);
    made = null;
    if (n % 3 === 0) gc();
  }
}

// Each worker gets the memory of the one before, and differs from it only in a name.
function workers(n = 0) {
  const source = `
    const log = (text) => require('fs').writeFileSync('/proc/thread-self/comm', text);
    function made_${n}() {
      for (let i = 0, sum = 0; i < 2e7; i++) sum = (sum + i) & 0xffff;
    }
    log('turn-${n}');
    made_${n}();
    log('ending');`;
  new Worker(source, { eval: true }).on('exit', () => n < 6 && workers(n + 1));
}

function brief() {
  for (let n = 0; n < 100; n++) vm.runInThisContext(`for (let i = ${n}; i < 1e5; i++);`);
}

// All its samples together, of 160 KB each, fit in the ring and in the queue however late the daemon is.
function descend(depth) {
  return 1 + (depth > 1 ? descend(depth - 1) : spin(0.22));
}

function deep() {
  descend(900);
}

function digit(n) {
  return ((n % 1009) * 31 + (n % 521)) % 1013 + (n % 97) % 13 + (n % 89) % 11; // in digit
}

function checksum(n) {
  return digit(n) ^ n; // calls digit
}

function audit() {
  let n = sink;
  for (let i = 0; i < 2e4; i++) n = checksum(n + i) & 0xffffff; // calls checksum
  sink = n;
}

function inlined() {
  for (const until = clock() + 0.6; clock() < until; ) {
    for (let i = 0; i < 10; i++) audit();
  }
}

function third(a, b, c) {
  return a & 7;
}

class Second {
  constructor(n) {
    this.n = third(n) + third(n, 1, 2, 3, 4); // too few arguments, and too many
  }
}

function first(n) {
  return new Second(n).n;
}

function calls() {
  for (const until = clock() + 0.5; clock() < until; ) {
    for (let i = 0; i < 5e3; i++) first(i);
  }
}

class Order {
  number = spin(0.1);

  constructor() {
    spin(0.1);
  }

  get price() {
    return spin(0.1);
  }
}

function* numbers() {
  yield spin(0.1);
}

async function fetches() {
  await null;
  spin(0.1);
}

function 会计() {
  spin(0.1);
}

function matches() {
  const text = 'ab'.repeat(1e5);
  for (const until = clock() + 0.1; clock() < until; ) /^(?:a|b)*[cd]/.test(text);
}

function compresses() {
  const data = require('crypto').randomBytes(1 << 18);
  for (const until = clock() + 0.1; clock() < until; ) require('zlib').deflateSync(data);
}

function inWorker() {
  spin(0.15);
}

function mixed() {
  [1].forEach(function each() { spin(0.1); });
  [1].map(() => spin(0.1)); // anonymous
  new Order().price;
  (class { a; static b = spin(0.1); });
  [...numbers()];
  fetches();
  会计();
  eval('(function evaluated() { spin(0.1); })')();
  matches();
  compresses();
  new Worker(__filename).on('exit', () => pause(1));
}

// The test overwrites the function, whose address it finds in the output. It needs --allow-natives-syntax.
function victim() {
  eval('%DebugPrint(victim)');
  pause(1);
  spin(0.3);
  pause(2);
}

function pause(step) {
  fs.writeSync(1, step ? `waiting ${step}\n` : 'ready\n');
  fs.readSync(0, line);
}

if (isMainThread) {
  const workloads = { nothing() {}, endless: () => spin(600), split, churn, workers, brief, deep, inlined, calls, mixed, victim };
  for (const [step, name] of process.argv.slice(2).entries()) {
    pause(step);
    workloads[name]();
  }
} else {
  inWorker();
}
