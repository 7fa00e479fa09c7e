// steady.js UNITS does a fixed amount of work, twenty calls deep.
function checksum(rounds) {
  let total = 0;
  for (let i = 0; i < rounds; i++) total = (total * 31 + i) % 65521;
  return total;
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : checksum(250000);
}

let sum = 0;
for (let units = Number(process.argv[2]); units > 0; units--) sum += descend(18);
console.log(sum);
