// Spends its time in Node's own modules and V8's builtins, called from render.
const { inspect } = require('util');

function render(cart) {
  const start = process.cpuUsage().user;
  while (process.cpuUsage().user < start + 400000) inspect(cart);
}

render(Array.from({ length: 50 }, (_, price) => ({ price })));
// What V8 has inlined is read from the process, so it stays for a reader that is short of CPU.
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 3000);
