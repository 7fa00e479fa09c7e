// Spends 70% of its CPU time under priceCart and 30% under taxCart, for the seconds given.
function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}

function priceCart(until) {
  while (cpuSeconds() < until) fib(24);
}

function taxCart(until) {
  while (cpuSeconds() < until) fib(24);
}

function checkout(seconds) {
  const start = cpuSeconds();
  priceCart(start + 0.7 * seconds);
  taxCart(start + seconds);
}

checkout(Number(process.argv[2]));
