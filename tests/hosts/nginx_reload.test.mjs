// Reloads of nginx under load lose no samples. LJPROF_RELOADS sets how many there are, and
// LJPROF_GENERATION_MS the time between them.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {foldedCount, get, runningScrapes, until} from '../http/client.mjs';
import {startNginx} from './nginx.mjs';
import {underLoad} from './profiling.mjs';

const RELOADS = Number(process.env.LJPROF_RELOADS ?? 3);
const GENERATION_MS = Number(process.env.LJPROF_GENERATION_MS ?? 700);
const INTERVAL_SECONDS = 0.01;
// A reload closes kept-alive connections, and with `reuseport` it may reset others.
const LOAD = {flags: ['-c8', '-H', 'Connection: close']};

// The kernel's own figure for the thread that runs Lua, which the history is to account for.
const CPU_NS = `assert(io.open('/proc/thread-self/schedstat')):read('*n')`;
const LOG_CPU = `exit_worker_by_lua_block {
  local file = assert(io.open(ngx.config.prefix() .. '../used', 'a'))
  file:write(package.loaded.cpu_at_start, ' ', ${CPU_NS}, '\\n')
  file:close()
}`;

const hasEnded = (pid) => {
  try {
    return !process.kill(pid, 0);
  } catch {
    return true;
  }
};

for (const [where, history] of [['in memory', ''], ['with dir', "{dir = ngx.config.prefix() .. '../history'}"]]) {
  test(`the history ${where} has the CPU time of all generations`, {timeout: 240000}, async (t) => {
    const start = `assert(ljprof.history.start(${history})) package.loaded.cpu_at_start = ${CPU_NS}`;
    const nginx = await startNginx(t, {http: LOG_CPU, start});
    const departed = [];
    await underLoad(() => nginx.load(1, LOAD), async () => {
      for (let i = 0; i < RELOADS; i++) {
        await sleep(GENERATION_MS);
        departed.push(...await nginx.reload());
      }
    });
    departed.push(...await nginx.reload());
    await until(() => departed.every(hasEnded));
    const lines = readFileSync(`${nginx.profiler.directory}/used`, 'utf8').trim().split('\n');
    assert.equal(lines.length, departed.length);
    const [atStart, atExit] = [0, 1].map((column) => lines.reduce((sum, line) => sum + line.split(' ')[column] / 1e9, 0));
    const used = atExit - atStart;
    const seconds = async (label = '') =>
      foldedCount((await get(nginx.profiler, `/profile/history?format=folded${label}`)).text) * INTERVAL_SECONDS;
    let sampled = 0;
    for (const pid of departed) sampled += await seconds(`&label=worker:${pid}`);
    t.diagnostic(`${sampled.toFixed(2)} s of ${used.toFixed(2)} s, and ${atStart.toFixed(2)} s before the histories began`);
    // Each worker's time is rounded to an interval, which may weigh more than 2% on a busy machine.
    assert.ok(Math.abs(sampled - used) <= Math.max(0.02 * used, 0.6 * INTERVAL_SECONDS * departed.length), `${sampled} of ${used}`);
    assert.equal(nginx.errors(), '');
  });
}

test('a scrape has old and new workers, and does not hold up a fast shutdown', {timeout: 60000}, async (t) => {
  const nginx = await startNginx(t, {workerCount: 1});
  const {profiler} = nginx;
  const untilScraped = () => until(async () => (await runningScrapes(profiler))[0]?.samples > 0);
  await underLoad(() => nginx.load(1, LOAD), async () => {
    const scrape = get(profiler, '/debug/pprof/profile?seconds=4&format=data');
    await untilScraped();
    const [former] = await nginx.reload();
    const [fresh] = await nginx.workers();
    const {text, json: {report}} = await scrape;
    for (const pid of [former, fresh]) assert.match(text, new RegExp(`"${pid}"`));
    assert.ok(report.duration > 3.5, `${report.duration}`);
    assert.doesNotMatch(report.warnings.join(), /cut short/);
    await until(() => hasEnded(former));
  });
  const scrape = get(profiler, '/debug/pprof/profile?seconds=100');
  await until(async () => (await runningScrapes(profiler)).length > 0);
  nginx.child.kill('SIGTERM');
  assert.match((await scrape).headers['ljprof-warnings'], /cut short/);
  assert.deepEqual(await nginx.exited, [0, null]);
  assert.equal(nginx.errors(), '');
});
