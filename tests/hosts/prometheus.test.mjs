// A real Prometheus scrapes nginx across reloads, under a load whose CPU time is known.
import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {createServer} from 'node:net';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {get, until} from '../http/client.mjs';
import {assertNear} from '../http/metrics.mjs';
import {startNginx} from './nginx.mjs';

const [BURN_SECONDS, REQUESTS, RELOADS] = [0.1, 15, 4];

const LOCATIONS = `location /burn { content_by_lua_block {
  local x, stop = 0, require('thread_clock')() + ${BURN_SECONDS}
  while require('thread_clock')() < stop do for i = 1, 1e5 do x = x + i / 7 end end
} }`;

const THREAD_CLOCK = `
  local ffi = require('ffi')
  ffi.cdef('int read_clock(int, long *) asm("clock_gettime");')
  local THREAD_CLOCK, now = 3, ffi.new('long[2]')
  package.loaded.thread_clock = function()
    ffi.C.read_clock(THREAD_CLOCK, now)
    return tonumber(now[0]) + tonumber(now[1]) / 1e9
  end`;

/** Returns a function that gives the values of a query, now or at a time. */
async function startPrometheus(t, target) {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const address = `127.0.0.1:${probe.address().port}`;
  await once(probe.close(), 'close');
  const directory = mkdtempSync(join(tmpdir(), 'ljprof-'));
  const sample = readFileSync(new URL('../../examples/collectors/prometheus.yml', import.meta.url), 'utf8');
  writeFileSync(join(directory, 'prometheus.yml'), sample.replace('6060', target.port).replace('15s', '500ms'));
  const child = spawn(join(process.env.LJPROF_HOSTS_DIR, 'prometheus/usr/bin/prometheus'),
    ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=${address}`], {cwd: directory, stdio: 'ignore'});
  const exited = once(child, 'exit');
  t.after(async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(directory, {recursive: true, force: true});
  });
  return async (query, time = Date.now()) => {
    const {json} = await get({url: `http://${address}`}, `/api/v1/query?${new URLSearchParams({query, time: time / 1000})}`);
    return json.data.result.map(({value}) => Number(value[1]));
  };
}

test('rate() is right across reloads', async (t) => {
  const nginx = await startNginx(t, {locations: LOCATIONS, initByLua: THREAD_CLOCK});
  const query = await startPrometheus(t, nginx.profiler);
  const scrapedAfter = (time) => until(async () => (await query('timestamp(ljprof_group_samples_total)').catch(() => []))[0] > time / 1000);
  await scrapedAfter(0);
  // The range has a quiet scrape at each end.
  const began = Date.now();
  await scrapedAfter(began + 600);
  for (let round = 0; round <= RELOADS; round++) {
    const former = await nginx.listWorkers();
    for (let i = 0; i < REQUESTS; i++) await get(nginx.site, '/burn');
    if (round === RELOADS) break;
    nginx.child.kill('SIGHUP');
    await until(() => nginx.workers(former).catch(() => false));
    await until(async () => (await nginx.listWorkers()).length === 2);
  }
  await sleep(600);
  await scrapedAfter(Date.now());
  const ended = Date.now();
  const [range, seconds] = [`[${ended - began}ms]`, (ended - began) / 1000];
  const truth = BURN_SECONDS * REQUESTS * (RELOADS + 1) / seconds;
  const rate = async (name) => (await query(`sum(rate(${name}${range}))`, ended))[0];
  const [group, thread, workers] = await Promise.all(
    ['group_cpu', 'group_thread_cpu', 'cpu'].map((name) => rate(`ljprof_${name}_seconds_total`)));
  t.diagnostic(`cores: ${truth} burnt, ${thread} by the kernel, ${group} for the group, ${workers} over the workers`);

  // rate() stretches the time between the first and the last scrape to the whole range.
  assertNear(group, truth, (0.03 + 1 / (seconds - 1)) * truth);
  // The thread has also started each worker, before anything sampled.
  assert.ok(thread > group && thread < 1.15 * group);
  assertNear(workers, truth, 0.3 * truth);
  const [growth] = await query(`sum(ljprof_group_cpu_seconds_total) - sum(ljprof_group_cpu_seconds_total @ ${began / 1000})`, ended);
  assertNear(growth, truth * seconds, 0.03 * truth * seconds);
  assert.deepEqual(await query(`sum(resets(ljprof_group_cpu_seconds_total${range}))`, ended), [0]);
  assert.deepEqual(await query(`count(count_over_time(ljprof_worker_up${range}))`, ended), [2 * (RELOADS + 1)]);
  assert.deepEqual(await query('count(ljprof_worker_up)', ended), [2]);
});
