// Asks as Grafana Alloy and Parca would under the shipped configurations, and holds the answers to their rules.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {gunzipSync} from 'node:zlib';
import {parse} from 'yaml';

import {get, report, until} from '../http/client.mjs';
import {startHost} from '../http/host.mjs';
import {pprof} from '../http/pprof.mjs';
import {CHECKOUT} from './command.mjs';

/** What both fetch unless told not to. */
const PATHS = {process_cpu: 'profile', memory: 'allocs', block: 'block', goroutine: 'goroutine', mutex: 'mutex'};
const [SIZE_MAX, RECORDS_MAX] = [4 << 20, 16000];

// Its stacks hardly ever repeat.
const APPLICATION = `assert(ljprof.heap.start({every = 65536})) jit.off() print('ready')
local function walk(depth)
  if depth == 0 then for _ = 1, 100 do local _ = {} end
  elseif math.random(2) == 1 then walk(depth - 1)
  else walk(depth - 1) end
end
while true do walk(20) end`;

async function startApplication(t) {
  const host = await startHost(t, APPLICATION);
  await host.line();
  return host;
}

const configuration = (name) => readFileSync(join(CHECKOUT, 'examples/collectors', name), 'utf8');

async function examine(host, path) {
  const {bytes} = await get(host, path);
  const file = join(host.directory, `${Math.random()}.pb.gz`);
  writeFileSync(file, bytes);
  const {stdout, stderr} = await pprof(host, '-raw', file);
  assert.equal(stderr, '');
  const counts = [...stdout.matchAll(/^ +(\d+)(?: +\d+)+: \d/gm)].map((match) => Number(match[1]));
  return {size: gunzipSync(bytes).length, text: stdout, counts, total: counts.reduce((a, b) => a + b, 0)};
}

/** All profiles at once, round after round with no pause. The seconds are fewer than a collector's. */
async function scrape(host, isEnabled, query) {
  const began = Date.now();
  for (let round = 0; round < 2; round++) {
    const [cpu, memory, ...others] = await Promise.all(Object.entries(PATHS).filter(([name]) => isEnabled(name))
      .map(([name, path]) => examine(host, `/debug/pprof/${path}?${name === 'process_cpu' ? 'seconds=1&' : ''}${query}`)));
    assert.deepEqual(others, []);
    assert.match(cpu.text, /^PeriodType: cpu nanoseconds\nPeriod: 10000000\nTime: .*\nDuration: .*\nSamples:\nsamples\/count cpu\/nanoseconds\n/m);
    assert.ok(Date.parse(/^Time: (\S+ \S+ \S+)/m.exec(cpu.text)[1]) >= began - 1000);
    assert.ok(cpu.total > 0 && cpu.total * 10 <= Date.now() - began);
    assert.match(memory.text, /alloc_space\/bytes\[dflt\]/);
    assert.ok(cpu.size < SIZE_MAX && memory.size < SIZE_MAX);
  }
}

test('Alloy, and the limits of Pyroscope', async (t) => {
  const host = await startApplication(t);
  const text = configuration('config.alloy');
  const [, name, value] = /params = {"(\w+)" = \["(\d+)"\]}/.exec(text);
  await scrape(host, (profile) => !new RegExp(`profile\\.${profile} {\\s+enabled = false`).test(text), `${name}=${value}`);

  await until(async () => (await get(host, '/profile/list')).json[0].samples > 1.5 * RECORDS_MAX);
  await get(host, '/profile/heap/stop');
  const [whole, thinned] = await Promise.all(['', `${name}=${value}`].map((query) => examine(host, `/debug/pprof/allocs?${query}`)));
  assert.ok(whole.counts.length > RECORDS_MAX && thinned.counts.length <= RECORDS_MAX && thinned.size < SIZE_MAX);
  assert.equal(thinned.total, whole.total);

  await get(host, '/profile/start?interval=1');
  await until(async () => (await report(host)).samples > 300);
  const {json: stopped} = await get(host, '/profile/stop');
  const few = await examine(host, '/profile/download?max_samples=100');
  assert.ok(few.counts.length <= 100);
  assert.equal(few.total, stopped.samples + stopped.overruns);
});

test('Parca', async (t) => {
  const profiles = parse(configuration('parca.yaml')).scrape_configs[0].profiling_config.pprof_config;
  await scrape(await startApplication(t), (name) => profiles[name]?.enabled !== false, '');
});
