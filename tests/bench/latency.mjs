// The application's 99th percentile under load: alone, and sampled at 10 ms and scraped, in interleaved rounds.
import {execFile} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';
import {promisify} from 'node:util';

import {startBank} from '../hosts/applications.mjs';
import {startNginx} from '../hosts/nginx.mjs';
import {ask, get} from '../http/client.mjs';

const [ROUNDS, SECONDS] = [9, 2];

const run = async (...call) => (await promisify(execFile)(...call)).stdout;

function spread(values, digits) {
  const [low, middle, high] = [0.25, 0.5, 0.75]
    .map((part) => values.toSorted((a, b) => a - b)[Math.ceil(part * values.length) - 1].toFixed(digits));
  return `${middle} (${low} to ${high})`;
}

/** `load` resolves to the percentile in milliseconds. A second round alone gives the noise. */
async function compare(t, profiler, load) {
  await ask(profiler, '/profile/history/stop');
  await load();
  const [alone, ratios, noise] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    alone.push(await load());
    // The scrape's export falls inside the round.
    const [profiled] = await Promise.all([load(), get(profiler, `/debug/pprof/profile?seconds=${SECONDS * 0.8}`)]);
    ratios.push(profiled / alone[round]);
    noise.push(await load() / alone[round]);
  }
  t.diagnostic(`p99 alone ${spread(alone, 2)} ms; profiled/alone ${spread(ratios, 2)}; alone/alone ${spread(noise, 2)}`);
}

test('nginx, one worker, under wrk', async (t) => {
  const {profiler, site} = await startNginx(t, {workerCount: 1});
  const script = join(profiler.directory, 'report.lua');
  writeFileSync(script, 'function done(_, latency) print("p99", latency:percentile(99) / 1000) end');
  await compare(t, profiler, async () => Number(/p99\t(\S+)/.exec(
    await run('wrk', ['-t1', '-c2', `-d${SECONDS}s`, '-s', script, `${site.url}/search?q=ketle`]))[1]));
});

const CLIENT = `local clock, connection, times = require('clock'), require('net.box').connect('unix/:./bank.sock'), {}
local deadline = clock.monotonic() + ${SECONDS}
repeat
  local began = clock.monotonic()
  connection:call('bank.transfer')
  times[#times + 1] = clock.monotonic() - began
until began > deadline
table.sort(times)
print(1000 * times[math.ceil(0.99 * #times)])
os.exit(0)`;

test('Tarantool, under net.box calls', async (t) => {
  const bank = await startBank(t);
  await compare(t, bank.profiler, async () => Number(await run(process.env.LJPROF_HOST, ['-e', CLIENT], {cwd: bank.directory})));
});
