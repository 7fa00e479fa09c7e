// Spends the seconds of CPU time given on one line of mix, which is not its first.
function mix(x) {
  x |= 1;
  for (let i = 0; i < 300000; i++) x = (Math.imul(x, 1103515245) + (x >>> 17)) | 0; // hottest
  return x;
}

function cpuSeconds() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

const end = cpuSeconds() + Number(process.argv[2]);
for (let x = 0; cpuSeconds() < end; ) x = mix(x);
