// /debug/pprof/profile, and what `go tool pprof` makes of our files.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {ask, get, openScrape, report, runningScrapes, until, untilSampled} from './client.mjs';
import {BUSY, startHost} from './host.mjs';
import {pprof, save} from './pprof.mjs';

test('go tool pprof reads a download without a warning', async (t) => {
  const host = await startHost(t, BUSY);
  await get(host, '/profile/start');
  await untilSampled(host);
  await get(host, '/profile/stop');
  const file = await save(host, '/profile/download');
  const top = await pprof(host, '-top', file);
  assert.equal(top.stderr, '');
  assert.match(top.stdout, /Type: cpu[^]*% +spin \(app\.lua:2\)/);
  assert.match((await pprof(host, '-tags', file)).stdout, /trace:[^]*vmstate:[^]*TRACE/);
});

test('go tool pprof scrapes, and shows our errors', async (t) => {
  const host = await startHost(t, BUSY);
  const url = `${host.url}/debug/pprof/profile`;
  const {stdout} = await pprof(host, '-timeout', '30', '-top', `${url}?seconds=1`);
  assert.match(stdout, /Duration: [^]*spin \(app\.lua:2\)/);
  await assert.rejects(pprof(host, '-top', `${url}?seconds=1&mode=Q`), ({stderr}) => /'mode' is 'Q'/.test(stderr));
});

test('-list shows the lines, and -tagfocus picks a state of the VM', async (t) => {
  const host = await startHost(t, `jit.off()
    local function spin()
      for _ = 1, 1e5 do local _ = {} end
    end
    while true do spin() end`);
  const url = `${host.url}/debug/pprof/profile?seconds=1&interval=1`;
  assert.match((await pprof(host, '-list', 'spin', url)).stdout, /\dm?s +3: +for _ = 1, 1e5/);
  const {stdout} = await pprof(host, '-top', '-cum', '-relative_percentages', '-tagfocus', 'vmstate=GC', url);
  assert.match(stdout, /100% +\[GC\]/);
});

test('an idle host gives a valid empty profile', async (t) => {
  const host = await startHost(t);
  const {stdout} = await pprof(host, '-raw', await save(host, '/debug/pprof/profile?seconds=0.1&interval=1000'));
  assert.match(stdout, /samples\/count cpu\/nanoseconds\nLocations/);
});

test("errors follow Go's conventions", async (t) => {
  const host = await startHost(t);
  for (const [path, status] of [['profile?seconds=0', 400], ['profile?seconds=1e9', 400], ['mutex', 404]]) {
    const answer = await ask(host, `/debug/pprof/${path}`);
    assert.deepEqual([answer.status, answer.headers['x-go-pprof']], [status, '1']);
    assert.match(answer.headers['content-type'], /^text\/plain/);
  }
});

test('overlapping scrapes and a manual profile each get their own window', async (t) => {
  const host = await startHost(t, BUSY);
  const {json: manual} = await get(host, '/profile/start');
  await Promise.all([1, 2].map((seconds) => get(host, `/debug/pprof/profile?seconds=${seconds}`)));
  const scrapes = (await get(host, '/profile/list')).json.filter(({origin}) => origin === 'scrape');
  const [short, long] = scrapes.sort((a, b) => a.duration - b.duration);
  assert.ok(short.duration >= 1 && long.duration >= 2 && short.samples > 0 && long.samples > 0);
  const latest = await report(host);
  assert.deepEqual([latest.id, latest.running], [manual.id, true]);
  assert.ok(latest.cpu_seconds >= long.cpu_seconds);
});

test('more scrapes than are kept all get their answer', async (t) => {
  const host = await startHost(t, BUSY);
  for (let round = 0; round < 5; round++) {
    await Promise.all(Array.from({length: 16}, () => get(host, '/debug/pprof/profile?seconds=0.2&interval=1')));
  }
  await until(async () => (await get(host, '/profile/list')).json.length === 4);
});

test('the window closes when the client leaves', async (t) => {
  const host = await startHost(t, BUSY);
  for (const leave of ['destroy', 'resetAndDestroy']) {
    (await openScrape(t, host)).socket[leave]();
    await until(async () => (await runningScrapes(host)).length === 0);
  }
});
