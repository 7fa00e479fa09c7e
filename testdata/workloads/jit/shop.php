<?php
// Workloads whose answers are known. It says "ready", waits for a line, and runs the one that its argument names.
// Under a server it runs request.
namespace Shop;

function clock(): float {
    $used = getrusage();
    return $used['ru_utime.tv_sec'] + $used['ru_stime.tv_sec'] + ($used['ru_utime.tv_usec'] + $used['ru_stime.tv_usec']) / 1e6;
}

class Cart {
    public int $sum = 0;

    function total(float $until) {
        while (clock() < $until) {
            for ($i = 0; $i < 100000; $i++) $this->sum ^= $i; // hot 1
        }
    }

    static function tax(float $until) {
        while (clock() < $until) {
            for ($i = $sum = 0; $i < 100000; $i++) $sum ^= $i; // hot 2
        }
        return $sum;
    }

    function ship(float $until) {
        while (clock() < $until) {
            for ($i = 0; $i < 100000; $i++) $this->sum ^= $i; // hot 3
        }
    }
}

function split() {
    for ($round = 0; $round < 2; $round++) {
        (new Cart)->total(clock() + 0.3);
        Cart::tax(clock() + 0.15);
        (new Cart)->ship(clock() + 0.05);
    }
}

function spin(float $seconds) {
    for ($until = clock() + $seconds, $sum = 0; clock() < $until;) {
        for ($i = 0; $i < 20000; $i++) $sum ^= $i;
    }
    return $sum;
}

// It makes closures, since a named function is freed only when the request ends.
function churn() {
    $comm = fopen('/proc/self/comm', 'w');
    for ($n = 0; $n < 200; $n++) {
        $file = sprintf('%s/made_%03d.php', getcwd(), $n);
        file_put_contents($file, '<?php return function ($until) { while (Shop\clock() < $until) for ($i = 0; $i < 9000; $i++); };');
        $made = require $file;
        fwrite($comm, 'turn-' . $n % 7);
        $made(clock() + 0.005);
        fwrite($comm, 'making');
        unset($made);
        unlink($file);
    }
}

function descend(int $depth) {
    // Every tenth call goes through C.
    return 1 + ($depth == 1 ? spin(0.4) : ($depth % 10 ? descend($depth - 1) : array_map('Shop\descend', [$depth - 1])[0]));
}

function deep() {
    descend(900);
}

const PART = 0.06;

function compares($a, $b) {
    return spin(PART);
}

function innermost() {
    yield spin(PART);
}

function delegates() {
    yield from innermost();
}

function numbers() {
    yield from delegates();
}

function in_fiber() {
    \Fiber::suspend();
    spin(PART);
}

function 会计() {
    spin(PART);
}

function in_child() {
    spin(PART);
}

function hashes() {
    for ($until = clock() + PART, $text = str_repeat('x', 1 << 20); clock() < $until;) {
        $text[0] = md5($text)[0]; // calls C
    }
}

function matches() {
    for ($until = clock() + PART, $text = str_repeat('lorem ipsum 42, ', 4000); clock() < $until;) {
        preg_match('/(?:(\w+)\s(\w+)|\d+,)x[yz]+$/', $text . 'xy!');
    }
}

// The collector colours the file's name too, which the trace holds.
function collects() {
    $nodes = [];
    for ($i = 0; $i < 5000; $i++) $nodes[] = (object) ['trace' => debug_backtrace()];
    for ($until = clock() + PART; clock() < $until;) {
        $copy = $nodes;
        unset($copy);
        gc_collect_cycles();
    }
}

class Order {
    function __call($name, $arguments) {
        spin(PART);
    }

    function __destruct() {
        spin(PART);
    }
}

// The order is destroyed once the frame of this function has been unlinked.
function orders() {
    $order = new Order;
    $order->missing();
}

function mixed() {
    $pair = [1, 2];
    usort($pair, 'Shop\compares');
    foreach (numbers() as $_);
    $fiber = new \Fiber('Shop\in_fiber');
    $fiber->start();
    $fiber->resume();
    array_map(fn() => spin(PART), [1]);
    array_map('Shop\orders', [1]);
    (new class { function run() { spin(PART); } })->run();
    eval('Shop\spin(Shop\PART);');
    会计();
    hashes();
    matches();
    collects();
    if (pcntl_fork() == 0) {
        in_child();
        exit;
    }
    pcntl_wait($status);
}

function tiny($a, $b) {
    return $a <=> $b;
}

function counts() {
    for ($i = 0; $i < 300; $i++) yield $i;
}

function throws() {
    throw new \Exception;
}

function bounces() {
    while (true) \Fiber::suspend();
}

// Most samples fall where the VM is between two functions, or leaves a trace.
function busy() {
    $fiber = new \Fiber('Shop\bounces');
    $fiber->start();
    $values = [1, 2.5, 'a', [], null];
    for ($until = clock() + 0.8; clock() < $until;) {
        $list = range(100, 0);
        usort($list, 'Shop\tiny');
        foreach (counts() as $i) $list[$i] = $values[$i % 5];
        for ($i = 0; $i < 20; $i++) {
            try { throws(); } catch (\Exception) {}
            $fiber->resume();
        }
    }
}

// It points its frame's prev_execute_data at what is no frame, and then at the frame itself.
function corrupt() {
    $engine = \FFI::cdef('extern struct { char before[488]; uintptr_t frame; } executor_globals;');
    $address = $engine->executor_globals->frame;
    $frame = $engine->cast('uintptr_t *', $address);
    $caller = $frame[6];
    foreach ([0x5a5a5a5a5a5a5a5a, $address] as $previous) {
        $frame[6] = $previous;
        spin(PART);
    }
    $frame[6] = $caller;
}

function sleeps() {
    usleep(200000);
}

function request() {
    (new Cart)->total(clock() + 0.24);
    Cart::tax(clock() + 0.12);
    (new Cart)->ship(clock() + 0.04);
    echo "served\n";
}

if (PHP_SAPI != 'cli') {
    request();
    exit;
}
echo "ready\n";
fgets(STDIN);
("Shop\\$argv[1]")();
