// The same as turns.rb.
function spin(rounds) {
  let sum = 0;
  for (let i = 0; i < rounds; i++) sum = (sum + i) & 0xffff;
  return sum;
}

function most(unit) { return spin(6 * unit); }
function some(unit) { return spin(3 * unit); }
function least(unit) { return spin(unit); }

require('fs').writeSync(1, 'ready\n');
for (let sink = 0; ;) {
  const unit = 50000 + Math.floor(Math.random() * 50000);
  sink ^= most(unit) ^ some(unit) ^ least(unit);
}
