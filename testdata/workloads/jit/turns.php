<?php
// The same as turns.rb.
function spin(int $rounds) {
    for ($i = $sum = 0; $i < $rounds; $i++) $sum ^= $i;
    return $sum;
}

function most(int $unit) { return spin(6 * $unit); }
function some(int $unit) { return spin(3 * $unit); }
function least(int $unit) { return spin($unit); }

echo "ready\n";
for ($sink = 0;;) {
    $unit = random_int(50000, 100000);
    $sink ^= most($unit) ^ some($unit) ^ least($unit);
}
