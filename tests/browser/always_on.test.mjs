// The history, labels, the heap and the wall clock on the viewer.
import assert from 'node:assert/strict';
import test from 'node:test';
import {get, until} from '../http/client.mjs';
import {OBEDIENT, startHost} from '../http/host.mjs';
import {countPixels, downloadBytes, drag, openProfiles, pointAt, press, rowsOf, screenshot, sees} from './page.mjs';

const PHASES = `jit.off()
local function quiet() local x = 0 for i = 1, 1e5 do x = x + i % 7 end end
local function spike() local x = 0 for i = 1, 1e5 do x = x + i % 5 end end
local kept = {}
local function keep() for i = 1, 2e4 do kept[i] = {i} end end
local function waste() for _ = 1, 2e5 do local _ = {} end end
rawset(_G, 'allocate', function() keep() waste() collectgarbage() end)
rawset(_G, 'phase', function(name)
  local first, now = ljprof.history.report()
  repeat
    ljprof.with_labels({route = name .. ' <b>'}, ({quiet = quiet, spike = spike})[name])
    now = ljprof.history.report()
  until now.duration > first.duration + 1 and now.samples > first.samples + 50
  return now.duration
end)
${OBEDIENT}`;

test('a spike in the history, compared with the time before, and by label', async (t) => {
  const host = await startHost(t, PHASES);
  const {page, problems} = await openProfiles(t, host);
  await press(page, 'History');
  await press(page, 'Start sampling');
  await sees(page, '#source', 'Sampling is on');
  const turn = Number(await host.evaluate(`phase('quiet')`));
  const end = Number(await host.evaluate(`phase('spike')`));
  const {json: {duration}} = await get(host, '/profile/history/stop');
  await page.reload();
  await sees(page, '#values', 'spike <b>');
  await drag(page, (turn - 0.9) / duration, (turn - 0.4) / duration);
  await sees(page, '#range', /Showing \d\d:\d\d:\d\d/);
  await sees(page, '#hottest', 'quiet');
  await press(page, 'Use as baseline');
  await drag(page, (turn + 0.4) / duration, (end - 0.1) / duration);
  await sees(page, '#hottest', 'spike');
  assert.match((await rowsOf(page, '#functions')).join('\n'), /^quiet .* \| −\d\d+\.\d$/m);
  assert.doesNotMatch((await downloadBytes(page, 'folded')).toString(), /quiet/);
  await screenshot(page, 'history');

  await page.getByLabel('Compare with').selectOption('nothing');
  await press(page, 'Show all');
  await page.getByLabel('Group').check();
  assert.match(await pointAt(page, 0.9, /^route: /), /^route: spike <b>/);
  await screenshot(page, 'labels');
  await page.locator('#values button', {hasText: 'quiet'}).click();
  await page.reload();
  await sees(page, '#hottest', 'quiet');
  assert.doesNotMatch((await rowsOf(page, '#functions')).join('\n'), /spike/);
  await page.keyboard.press('Escape');
  await sees(page, '#functions', 'spike');
  assert.deepEqual(problems, []);
});

test('live and allocated bytes', async (t) => {
  const host = await startHost(t, PHASES);
  await get(host, '/profile/heap/start?every=8192');
  await host.evaluate('allocate()');
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#hottest', 'Most bytes: keep');
  await sees(page, '#amounts', /\d MiB/);
  await screenshot(page, 'heap');
  await page.getByLabel('Bytes').selectOption('Allocated');
  await sees(page, '#hottest', 'waste');
  assert.match((await downloadBytes(page, 'folded')).toString(), /waste/);
  await press(page, 'Stop sampling');
  await until(async () => !(await get(host, '/profile/list')).json[0].running);
  assert.deepEqual(problems, []);
});

test('blocked time', async (t) => {
  const host = await startHost(t);
  const {page, problems} = await openProfiles(t, host);
  await page.getByLabel('Clock').selectOption('wall time');
  await press(page, 'Start');
  await sees(page, '#legend', 'Blocked');
  await sees(page, '#counters', 'of wall time');
  assert.ok(await countPixels(page, 'blocked') > 5000);
  await screenshot(page, 'wall');
  assert.deepEqual(problems, []);
});
