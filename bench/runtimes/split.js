// Spends its time 60/30/10 in three functions: a loop, a recursion and a call into C. Its argument is in seconds.
const { createHash } = require("node:crypto");

const BLOCK = Buffer.alloc(20000);
let sink = 0;

function used() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

function count(until) {
  while (used() < until) {
    for (let step = 0; step < 100000; step++) sink = (sink + step) | 0;
  }
}

function sixty(seconds) {
  count(used() + seconds);
}

function thirty(seconds, depth) {
  if (depth > 0) thirty(seconds, depth - 1);
  else count(used() + seconds);
}

function ten(seconds) {
  for (const until = used() + seconds; used() < until; ) createHash("sha256").update(BLOCK).digest();
}

const seconds = Number(process.argv[2]);
for (let round = 0; round < 10; round++) {
  sixty(0.06 * seconds);
  thirty(0.03 * seconds, 20);
  ten(0.01 * seconds);
}
