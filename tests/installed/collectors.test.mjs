// Asks as Grafana Alloy and Parca would under the shipped configurations, and holds the answers to their rules.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {gunzipSync} from 'node:zlib';
import {parse} from 'yaml';

import {get, report, until} from '../http/client.mjs';
import {BUSY, OBEDIENT, scratchDirectory, startHost} from '../http/host.mjs';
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
async function scrape(host, isEnabled) {
  const began = Date.now();
  for (let round = 0; round < 2; round++) {
    const [cpu, memory, ...others] = await Promise.all(Object.entries(PATHS).filter(([name]) => isEnabled(name))
      .map(([name, path]) => examine(host, `/debug/pprof/${path}?${name === 'process_cpu' ? 'seconds=1&seconds=14' : ''}`)));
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
  // With `params`, Alloy would add `seconds` to every route.
  assert.doesNotMatch(text, /params/);
  await scrape(host, (profile) => !new RegExp(`profile\\.${profile} {\\s+enabled = false`).test(text));

  await until(async () => (await get(host, '/profile/list')).json[0].samples > 1.5 * RECORDS_MAX);
  await get(host, '/profile/heap/stop');
  const [whole, thinned] = await Promise.all(['/profile/heap?view=allocated', '/debug/pprof/allocs'].map((path) => examine(host, path)));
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
  await scrape(await startApplication(t), (name) => profiles[name]?.enabled !== false);
});

const KEEPER = `
  jit.off()
  local function fill(list, letter) for i = 1, 2000 do list[i] = letter:rep(500) .. i end return list end
  local function first() return (fill({}, 'f')) end
  local function second() return (fill({}, 's')) end
  rawset(_G, 'kept', {})
  rawset(_G, 'hold', function(name)
    if name == 'first' then kept = first() else kept = second() end
    for _ = 1, 3 do collectgarbage() end
  end)
  assert(ljprof.heap.start({every = 4096}))
  ${OBEDIENT}`;

/** From pprof's raw text: the places by their addresses, and the samples by Alloy's key. */
function readHeap(text) {
  const locations = new Map([...text.matchAll(/^ +(\d+): (0x\w+) M=1 (.*)$/gm)].map(([, id, ...rest]) => [id, rest]));
  const samples = [...text.matchAll(/^((?: +-?\d+){4}): ([\d ]+)\n(.*)/gm)].map(([, values, ids, labels]) => {
    const stack = ids.trim().split(' ').map((id) => locations.get(id));
    const [, allocated, , live] = values.trim().split(/ +/).map(Number);
    return {key: stack.map(([address]) => address) + labels, names: stack.map(([, place]) => place).join(), allocated, live};
  });
  const sum = (field, name) => samples.filter(({names}) => names.includes(`${name} (`)).reduce((all, each) => all + each[field], 0);
  return {places: [...locations.values()], samples, sum};
}

for (const isGroup of [false, true]) {
  test(`a heap scrape follows each collector's rule${isGroup ? ', in a group' : ''}`, async (t) => {
    const host = await startHost(t, KEEPER, isGroup ? `{port = 0, group = '${scratchDirectory(t)}/group'}` : undefined);
    await host.evaluate("hold('first')");
    await sleep(1100);
    const asked = Date.now();
    const {text} = await examine(host, '/debug/pprof/allocs');
    // Pyroscope rejects an old profile, and Parca takes one with a duration for a delta.
    assert.ok(Date.parse(/^Time: (\S+ \S+ \S+)/m.exec(text)[1]) >= asked - 1);
    assert.doesNotMatch(text, /^Duration/m);

    const change = examine(host, '/debug/pprof/heap?seconds=2&seconds=14&gc=1');
    // The server takes requests in order, so by now it has noted the heap.
    for (let i = 0; i < 3; i++) await report(host);
    await host.evaluate("hold('second')");
    const [before, delta, after] = [text, (await change).text, (await examine(host, '/debug/pprof/allocs')).text].map(readHeap);
    assert.match((await change).text, /^Duration: 2/m);
    assert.equal(delta.sum('allocated', 'first'), 0);
    assert.equal(delta.sum('allocated', 'second'), after.sum('allocated', 'second'));
    assert.ok(before.sum('live', 'first') > 500000, text);
    assert.ok(delta.sum('live', 'second') > 500000, (await change).text);
    assert.equal(delta.sum('live', 'first'), -before.sum('live', 'first'));

    // Alloy matches stacks by their addresses and labels alone.
    const places = new Map(after.places);
    assert.equal(places.size, after.places.length);
    for (const [address, place] of before.places) assert.equal(places.get(address), place);
    assert.equal(new Set(after.samples.map(({key}) => key)).size, after.samples.length);
  });
}

test('a scrape has no trace tag, and the index lists what can be scraped', async (t) => {
  const host = await startHost(t, BUSY);
  await get(host, '/profile/start');
  const scraped = await examine(host, '/debug/pprof/profile?seconds=0.3');
  assert.match(scraped.text, /vmstate:\[TRACE\]/);
  assert.doesNotMatch(scraped.text, /trace:\[/);
  assert.match((await examine(host, '/profile/download')).text, /trace:\[/);
  for (const path of ['/debug/pprof/', '/debug/pprof']) {
    const links = [...(await get(host, path)).text.matchAll(/href="(.*?)"/g)].map(([, to]) => new URL(to, host.url + path).pathname);
    assert.deepEqual(links, ['/debug/pprof/profile', '/debug/pprof/goroutine', '/debug/pprof/heap', '/debug/pprof/allocs', '/']);
  }
});
