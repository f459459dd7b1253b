// What the benchmarks of loaded servers share.
import {execFile} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {promisify} from 'node:util';

export const run = async (...call) => (await promisify(execFile)(...call)).stdout;

export function spread(values, digits) {
  const [low, middle, high] = [0.25, 0.5, 0.75]
    .map((part) => values.toSorted((a, b) => a - b)[Math.ceil(part * values.length) - 1].toFixed(digits));
  return `${middle} (${low} to ${high})`;
}

function parseRound(text) {
  const [, p99, requests] = /round\t(\S+)\t(\d+)/.exec(text);
  return {p99: Number(p99), requests: Number(requests)};
}

/** A round of load gives the `requests` that were served, and their `p99` in milliseconds. */
export async function loadNginx({site}, seconds) {
  const script = join(site.directory, 'report.lua');
  writeFileSync(script, 'function done(all, latency) print("round", latency:percentile(99) / 1000, all.requests) end');
  return parseRound(await run('wrk', ['-t1', '-c2', `-d${seconds}s`, '-s', script, `${site.url}/search?q=ketle`]));
}

export const CONNECT = `local connection = require('net.box').connect('unix/:./bank.sock')`;

export const loadBank = async (bank, seconds) => parseRound(await run(process.env.LJPROF_HOST, ['-e', `${CONNECT}
local clock, times = require('clock'), {}
local deadline = clock.monotonic() + ${seconds}
repeat
  local began = clock.monotonic()
  connection:call('bank.transfer')
  times[#times + 1] = clock.monotonic() - began
until began > deadline
table.sort(times)
print('round', 1000 * times[math.ceil(0.99 * #times)], #times)
os.exit(0)`], {cwd: bank.directory}));
