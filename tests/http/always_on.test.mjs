// The history, labels, the heap and the wall clock over HTTP, and in `go tool pprof`.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {ask, assertRefused, foldedCount, get, report, until} from './client.mjs';
import {startHost} from './host.mjs';
import {pprof} from './pprof.mjs';

const APPLICATION = `jit.off()
local kept = {}
local function keep() kept[#kept % 20000 + 1] = #kept < 20000 and {1, 2, 3, 4} or kept[1] end
local function waste() for _ = 1, 50 do local _ = {1, 2, 3, 4} end end
io.read()
while true do
  ljprof.with_labels({route = 'a:b c'}, waste)
  keep()
end`;

test('the history, by window and by label, beside a scrape', async (t) => {
  const host = await startHost(t, APPLICATION);
  host.child.stdin.write('\n');
  assertRefused(await ask(host, '/profile/history'), 409, /history\/start/);
  assertRefused(await ask(host, '/profile/history/start?keep=x'), 400, /'keep' is 'x'/);
  const {json: started} = await get(host, '/profile/history/start?interval=2');
  assert.deepEqual([started.origin, started.downloads.folded], ['history', '/profile/history?format=folded']);
  assertRefused(await ask(host, '/profile/history/start'), 409, /already/);
  await get(host, '/debug/pprof/profile?seconds=0.5');
  await until(async () => /waste /.test((await get(host, '/profile/history?from=-0.3&format=folded')).text));
  assert.equal((await report(host)).id, 0);
  const {json: stopped} = await get(host, '/profile/history/stop');

  const folded = async (query) => (await get(host, `/profile/history?format=folded&${query}`)).text;
  const [labelled, rest] = [await folded('label=route:a:b+c'), await folded('label=route:')];
  assert.doesNotMatch(labelled, /;keep /);
  assert.doesNotMatch(rest, /;waste /);
  assert.equal(foldedCount(labelled) + foldedCount(rest), stopped.samples + stopped.overruns);
  assert.match((await pprof(host, '-tags', `${host.url}/profile/history`)).stdout, /route: [^]*a:b c/);
  assertRefused(await ask(host, '/profile/history?to=-3600'), 404, /aged out.*keeps from=\d+ to=\d+/);
  const hourAgo = new Date(Date.now() - 3600e3);
  for (const from of ['-1h', hourAgo.toISOString(), hourAgo.toTimeString().slice(0, 5)]) {
    assert.equal(foldedCount(await folded(`from=${from}&to=now`)), stopped.samples + stopped.overruns);
    assertRefused(await ask(host, `/profile/history?to=${from}`), 404, /aged out/);
  }
  assertRefused(await ask(host, '/profile/history?from=10m'), 400, /such as -10m/);
  assertRefused(await ask(host, '/profile/history?from=yesterday'), 400, /Unix seconds/);
  assert.match((await get(host, '/profile/history?from=-3600')).headers['ljprof-warnings'], /begins too early/);
});

test("the heap has Go's sample types", async (t) => {
  const host = await startHost(t, APPLICATION);
  assert.equal((await ask(host, '/debug/pprof/heap')).status, 409);
  assert.equal((await get(host, '/profile/heap/start?every=16384')).json.every, 16384);
  host.child.stdin.write('\n');
  await until(async () => (await get(host, '/profile/list')).json[0].samples > 20000);
  await get(host, '/profile/heap/stop');
  const top = async (route) => (await pprof(host, '-top', `${host.url}/debug/pprof/${route}`)).stdout;
  assert.match(await top('heap?gc=1'), /Type: inuse_space[^]*cum%\n.* keep /);
  assert.match(await top('allocs'), /Type: alloc_space[^]*cum%\n.* waste /);
  assert.match((await pprof(host, '-raw', `${host.url}/debug/pprof/heap`)).stdout,
    /PeriodType: space bytes\nPeriod: 16384[^]*alloc_objects\/count alloc_space\/bytes inuse_objects\/count inuse_space/);
  assertRefused(await ask(host, '/profile/heap?view=dead'), 400, /one of allocated, live/);
});

test('a scrape on the wall clock sees a host that waits for input', async (t) => {
  const host = await startHost(t);
  const {stdout} = await pprof(host, '-top', `${host.url}/debug/pprof/profile?seconds=1&clock=wall`);
  assert.match(stdout, /Type: wall[^]*cum%\n.* \[blocked\]/);
  assert.equal(await host.evaluate('1 + 1'), '2');
});
