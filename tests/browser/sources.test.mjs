// Starting and stopping, apart from looking; and a server that hangs or ends meanwhile.
import assert from 'node:assert/strict';
import test from 'node:test';
import {get, report} from '../http/client.mjs';
import {startHost} from '../http/host.mjs';
import {gone, openProfiles, press, rowsOf, screenshot, sees, textOf} from './page.mjs';
import {keepHistory, kill, recordWork, startShop} from './shop.mjs';

const listed = async (host) => (await get(host, '/profile/list')).json.map(({id, running}) => [id, running]);

test('tabs only look, and a start goes on with what is kept', async (t) => {
  const host = await startShop(t);
  await get(host, '/profile/heap/start?every=1024');
  await host.evaluate(`rawset(_G, 'kept', string.rep('x', 1e6)), collectgarbage()`);
  await keepHistory(host);
  const {page, problems} = await openProfiles(t, host);
  const questions = [];
  page.on('dialog', (dialog) => {
    questions.push(dialog.message());
    dialog.dismiss();
  });
  await sees(page, '#graph');
  await press(page, 'History');
  await sees(page, '#source', 'Sampling is on');

  for (const [tab, name] of [['History', 'browse'], ['Memory', 'string.rep']]) {
    await press(page, tab);
    await press(page, 'Stop sampling');
    await sees(page, '#source', 'Sampling is stopped');
    await press(page, 'Profile');
    await sees(page, '#notice', 'No profile yet');
    await press(page, tab);
    await sees(page, '#functions', name);
  }
  assert.deepEqual(await listed(host), [[1, false], [2, false]]);
  for (const tab of ['Memory', 'History']) {
    await press(page, tab);
    await press(page, 'Start sampling');
    await sees(page, '#source', 'Sampling is on');
  }
  await sees(page, '#functions', 'browse');
  assert.deepEqual(await listed(host), [[1, true], [2, true]]);
  assert.deepEqual(questions, []);
  assert.deepEqual(problems, []);
});

test('a double click acts once, and Stop shows the finished profile', async (t) => {
  const host = await startShop(t);
  await keepHistory(host);
  const {page, problems} = await openProfiles(t, host);
  /** Its second click comes when the first has had its whole effect. */
  async function slowDoubleClick(outcome) {
    await page.locator('#toggle').click();
    await sees(page, '#toggle', outcome);
    await page.mouse.down({clickCount: 2});
    await page.mouse.up({clickCount: 2});
    assert.match(await textOf(page, '#toggle'), outcome);
  }
  await slowDoubleClick(/^Stop$/);
  await host.evaluate(`work('order')`);
  await press(page, 'History');
  await sees(page, '#functions', 'browse');
  await slowDoubleClick(/^Start$/);
  await sees(page, '#profiles[aria-current=page]');
  await sees(page, '#hottest', 'order');
  assert.deepEqual(await listed(host), [[1, true], [2, false]]);
  assert.deepEqual(problems, []);
});

test('a recording that a restart ends is reported as lost', async (t) => {
  const host = await startShop(t);
  await keepHistory(host);
  const {page} = await openProfiles(t, host);
  await press(page, 'Start');
  await sees(page, '#status', 'Recording');
  await kill(host);
  await sees(page, '#outage', 'does not answer');
  assert.ok(await page.locator('#status').isHidden());
  await keepHistory(await startShop(t, host.port));
  await sees(page, '#notice', 'The recording was lost');
  await screenshot(page, 'lost');
  await press(page, 'Open History');
  await sees(page, '#graph');
});

test('a suspended server is noticed, and Stop waits for it', async (t) => {
  const host = await startShop(t);
  const {page} = await openProfiles(t, host);
  await press(page, 'Start');
  await sees(page, '#toggle', /^Stop$/);
  host.child.kill('SIGSTOP');
  await press(page, 'Stop');
  assert.equal(await textOf(page, '#toggle'), 'Stopping…');
  await sees(page, '#outage', 'may be suspended');
  await screenshot(page, 'suspended');
  host.child.kill('SIGCONT');
  await sees(page, '#toggle', /^Start$/);
  await gone(page, '#outage');
  assert.equal((await report(host)).running, false);
});

test('a refusal goes with its cause', async (t) => {
  const host = await startShop(t);
  const {page} = await openProfiles(t, host);
  const interval = page.getByLabel('Interval in milliseconds');
  await interval.fill('soon');
  await press(page, 'Start');
  await sees(page, '#refusal', 'soon');
  await interval.fill('10');
  assert.ok(await page.locator('#refusal').isHidden());

  // Someone else starts just ahead of the page.
  await page.route('**/profile/start?*', async (route) => {
    await get(host, '/profile/start');
    await route.continue();
  });
  await press(page, 'Start');
  await sees(page, '#refusal', 'already');
  for (let polls = 0; polls < 2; polls++) await page.waitForResponse(/profile\/list/);
  await sees(page, '#refusal', 'already');
  await get(host, '/profile/stop');
  await gone(page, '#refusal');
});

test('innermost frames have a true Compiled column', async (t) => {
  const host = await startShop(t);
  await recordWork(host, ['browse', 'order'], `mode = 'L'`);
  const {page} = await openProfiles(t, host);
  await sees(page, '#functions', 'order');
  const table = (await rowsOf(page, '#functions')).join('\n');
  assert.match(table, /^order .* \| (9\d|100)\.\d%$/m);
  assert.match(table, /^browse .* \| 0\.0%$/m);
});

test('a heap of garbage says how little is live, wherever the collector is', async (t) => {
  // Each round has the same stack, so the first one teaches how few of its blocks survive.
  // The host reads no lines, since their buffer would be live, and is sampled now and then.
  const host = await startHost(t, `jit.off()
local ffi = require('ffi')
ffi.cdef('int getchar(void);')
local getchar, rounds = ffi.C.getchar, {{'restart', 3e6}, {'stop', 5e4}, {'collect', 0}}
for _ = 1, 16 do collectgarbage() end
assert(ljprof.heap.start())
for _, round in ipairs(rounds) do
  getchar()
  collectgarbage()
  collectgarbage(round[1])
  for _ = 1, round[2] do local _ = {} end
  print('done')
end
getchar()`);
  function waste() {
    host.child.stdin.write('.');
    return host.line();
  }
  await waste();
  const {page, problems} = await openProfiles(t, host);
  await press(page, 'Memory');
  // First with sampled blocks that no collection has seen, and then with none.
  for (let round = 0; round < 2; round++) {
    await waste();
    for (let updates = 0; updates < 2; updates++) await page.waitForResponse(/format=data/);
    assert.match(await page.locator('#gap').innerText(), /^Almost nothing is live: under 256.0 KiB of the \d+\.\d MiB/);
    assert.ok(await page.locator('#graph').isHidden());
  }
  await screenshot(page, 'little-live');
  await page.getByLabel('Bytes').selectOption('Allocated');
  await sees(page, '#graph');
  assert.deepEqual(problems, []);
});
