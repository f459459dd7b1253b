// The soak: three loaded hosts at once, profiled at the top rate for argv[2] seconds. Run: ./dev soak
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {startBank, startEmbedder} from './applications.mjs';
import {startNginx} from './nginx.mjs';
import {memoryMb, profileOnce} from './profiling.mjs';

const SECONDS = Number(process.argv[2]);
const PROFILE_SECONDS = 1;
const GROWTH_MAX = 0.05;
const NOISE_MB = 1;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function medianOfEachThird(values) {
  const third = values.length / 3;
  return [0, 1, 2].map((i) => median(values.slice(i * third, (i + 1) * third)));
}

async function keepProfiling(profiler, signal) {
  const reports = [];
  const memory = [];
  for (const end = Date.now() + SECONDS * 1000; Date.now() < end; await sleep(20, null, {signal})) {
    reports.push(await profileOnce(profiler, PROFILE_SECONDS));
    assert.equal(reports.at(-1).pid, reports[0].pid, 'the process was replaced');
    memory.push(memoryMb(reports[0].pid));
  }
  const total = (field) => reports.reduce((sum, report) => sum + report[field], 0);
  const counts = ['samples', 'overruns', 'truncated', 'dropped'].map((field) => `${total(field)} ${field}`);
  return {summary: `${reports.length} profiles, ${counts.join(', ')}`, samples: total('samples'), memory};
}

async function soak(t, start) {
  const host = await start(t);
  const [{requests, failed}, ...processes] = await Promise.all([
    host.load(SECONDS), ...host.profilers.map((profiler) => keepProfiling(profiler, t.signal)),
  ]).catch((error) => {
    t.diagnostic(`the host said: ${host.errors()}`);
    throw error;
  });
  t.diagnostic(`${requests} requests, ${failed} failed`);
  for (const {summary, memory} of processes) {
    t.diagnostic(`${summary}; MiB by third: ${medianOfEachThird(memory).map((mb) => mb.toFixed(1)).join(', ')}`);
  }
  assert.ok(requests > 0);
  assert.equal(failed, 0);
  for (const {samples, memory} of processes) {
    assert.ok(samples > 0);
    // The first third is for the store and the heaps to fill.
    const [, middle, last] = medianOfEachThird(memory);
    assert.ok(last <= middle * (1 + GROWTH_MAX) + NOISE_MB, 'memory grows');
  }
  host.child.kill('SIGTERM');
  const [status, signal] = await host.exited;
  assert.ok(status === 0 || signal === 'SIGTERM', `the host ended with ${signal ?? status}`);
}

test(`${SECONDS} s at 0.1 ms`, {concurrency: true}, (t) => Promise.all(
  Object.entries({nginx: startNginx, Tarantool: startBank, embedder: startEmbedder})
    .map(([name, start]) => t.test(name, (each) => soak(each, start)))));
