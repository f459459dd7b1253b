// The soak: three loaded hosts at once, profiled at the top rate for argv[2] seconds. Run: ./dev soak
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {ask, get} from '../http/client.mjs';
import {startBank, startEmbedder} from './applications.mjs';
import {startNginx} from './nginx.mjs';
import {memoryMb, profileOnce} from './profiling.mjs';

const SECONDS = Number(process.argv[2]);
const PROFILE_SECONDS = 1;
const HISTORY_SECONDS = 30;
const GROWTH_MAX_MB = 2;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function medianOfEachThird(values) {
  const third = values.length / 3;
  return [0, 1, 2].map((i) => median(values.slice(i * third, (i + 1) * third)));
}

async function keepProfiling(profiler, signal) {
  const reports = [];
  const memory = [];
  const listPids = async () => (await get(profiler, '/profile/workers')).json.map(({pid}) => pid);
  const pids = await listPids();
  await ask(profiler, '/profile/history/stop');
  await get(profiler, `/profile/history/start?clock=wall&keep=${HISTORY_SECONDS}`);
  for (const end = Date.now() + SECONDS * 1000; Date.now() < end; await sleep(20, null, {signal})) {
    await get(profiler, '/profile/heap/start?every=16384');
    reports.push(await profileOnce(profiler, PROFILE_SECONDS));
    await Promise.all(['/debug/pprof/heap', '/profile/history?from=-5'].map((path) => get(profiler, path)));
    await get(profiler, '/profile/heap/stop');
    assert.deepEqual(await listPids(), pids, 'a process was replaced');
    memory.push(pids.map(memoryMb));
  }
  const total = (field) => reports.reduce((sum, report) => sum + report[field], 0);
  const counts = ['samples', 'overruns', 'truncated', 'dropped'].map((field) => `${total(field)} ${field}`);
  return {summary: `${reports.length} profiles, ${counts.join(', ')}`, samples: total('samples'), memory};
}

async function soak(t, start) {
  const host = await start(t);
  const [{requests, failed}, {summary, samples, memory}] = await Promise.all([
    host.load(SECONDS), keepProfiling(host.profiler, t.signal),
  ]).catch((error) => {
    t.diagnostic(`the host said: ${host.errors()}`);
    throw error;
  });
  t.diagnostic(`${requests} requests, ${failed} failed`);
  t.diagnostic(summary);
  const thirds = memory[0].map((_, process) => medianOfEachThird(memory.map((each) => each[process])));
  for (const each of thirds) t.diagnostic(`MiB by third: ${each.map((mb) => mb.toFixed(1)).join(', ')}`);
  assert.ok(requests > 0 && samples > 0);
  assert.equal(failed, 0);
  // The first third is for the store and the heaps to fill.
  for (const [, middle, last] of thirds) {
    assert.ok(last - middle < GROWTH_MAX_MB, `memory grows by ${(last - middle).toFixed(1)} MiB`);
  }
  host.child.kill('SIGTERM');
  const [status, signal] = await host.exited;
  assert.ok(status === 0 || signal === 'SIGTERM', `the host ended with ${signal ?? status}`);
}

test(`${SECONDS} s at 0.1 ms`, {concurrency: true}, (t) => Promise.all(
  Object.entries({nginx: startNginx, Tarantool: startBank, embedder: startEmbedder})
    .map(([name, start]) => t.test(name, (each) => soak(each, start)))));
