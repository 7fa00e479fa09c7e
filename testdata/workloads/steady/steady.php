<?php
// steady.php UNITS does a fixed amount of work, twenty calls deep.
function checksum(int $rounds): int {
    for ($total = $i = 0; $i < $rounds; $i++) {
        $total = ($total * 31 + $i) % 65521;
    }
    return $total;
}

function descend(int $depth): int {
    return $depth ? descend($depth - 1) + 1 : checksum(100000);
}

for ($units = (int) $argv[1]; $units > 0; $units--) {
    descend(18);
}
