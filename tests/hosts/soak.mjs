// The soak: four loaded hosts at once, with every source on, for argv[2] seconds. Run: ./dev soak
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {get} from '../http/client.mjs';
import {startBank, startEmbedder} from './applications.mjs';
import {startNginx} from './nginx.mjs';
import {memoryMb, profileOnce} from './profiling.mjs';

const SECONDS = Number(process.argv[2]);
const PROFILE_SECONDS = 1;
const GROWTH_MAX_MB = 2;
const CYCLES_PER_RELOAD = 10;
const PRELOAD = join(process.env.LJPROF_BUILD, 'lib/ljprof/malloc.so');
const VIEWS = ['/debug/pprof/heap', '/profile/history?from=-5', '/profile/requests', '/profile/parked', '/profile/jit',
  '/profile/memory', '/metrics', '/profile/diagnosis?from=-5'];

const switchOn = (directory) => `assert(ljprof.history.start({clock = 'wall', keep = 30, dir = ${directory}}))
  assert(ljprof.requests.start({slower_than = 20})) assert(ljprof.jit.start())`;
const ON_NGINX = {start: switchOn("ngx.config.prefix() .. '../history'")};
const ELSEWHERE = {lua: switchOn("'history'")};

async function startReloaded(t) {
  const nginx = await startNginx(t, ON_NGINX);
  // A reload closes kept-alive connections.
  const load = (seconds) => nginx.load(seconds, {flags: ['-c8', '-s', 'pause.lua', '-H', 'Connection: close']});
  return {...nginx, load, betweenCycles: nginx.reload};
}

const HOSTS = {
  'nginx': (t) => startNginx(t, ON_NGINX),
  'nginx with reloads': startReloaded,
  'Tarantool': (t) => startBank(t, ELSEWHERE),
  'embedder': async (t) => ({...await startEmbedder(t, {...ELSEWHERE, preload: PRELOAD}), heapOptions: '&native=true'}),
};

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function medianOfEachThird(values) {
  const third = values.length / 3;
  return [0, 1, 2].map((i) => median(values.slice(i * third, (i + 1) * third)));
}

async function keepProfiling({profiler, betweenCycles, heapOptions = ''}, signal) {
  const reports = [];
  const memory = [];
  const listPids = async () => (await get(profiler, '/profile/workers')).json.map(({pid}) => pid);
  let pids = await listPids();
  for (const end = Date.now() + SECONDS * 1000; Date.now() < end; await sleep(20, null, {signal})) {
    await get(profiler, `/profile/heap/start?every=16384${heapOptions}`);
    reports.push(await profileOnce(profiler, PROFILE_SECONDS));
    await Promise.all(VIEWS.map((path) => get(profiler, path)));
    await get(profiler, '/profile/heap/stop');
    assert.deepEqual(await listPids(), pids, 'a process was replaced');
    memory.push(pids.map(memoryMb));
    if (reports.length % CYCLES_PER_RELOAD !== 0) continue;
    await get(profiler, '/profile/diagnosis?seconds=1&snapshot=1&max_pause=5000');
    if (!betweenCycles) continue;
    await betweenCycles();
    pids = await listPids();
  }
  const total = (field) => reports.reduce((sum, report) => sum + report[field], 0);
  const counts = ['samples', 'overruns', 'truncated', 'dropped'].map((field) => `${total(field)} ${field}`);
  return {summary: `${reports.length} profiles, ${counts.join(', ')}`, samples: total('samples'), memory};
}

async function soak(t, start) {
  const host = await start(t);
  const [{requests, failed}, {summary, samples, memory}] = await Promise.all([
    host.load(SECONDS), keepProfiling(host, t.signal),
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
  Object.entries(HOSTS).map(([name, start]) => t.test(name, (each) => soak(each, start)))));
