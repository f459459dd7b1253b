// The time strip and the kept profiles, on a host that does one thing and then another.
import assert from 'node:assert/strict';
import {appendFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';
import {OBEDIENT, startHost} from '../http/host.mjs';
import {drag, openProfiles, press, rowsOf, screenshot, sees} from './page.mjs';

// Each phase lasts until it has both its time and its samples, and returns when it ended.
const PHASES = `jit.off()
local function early() local x = 0 for i = 1, 1e5 do x = x + i % 7 end end
local function late() local x = 0 for i = 1, 1e5 do x = x + i % 5 end end
rawset(_G, 'phase', function(name)
  local first, now = ljprof.report()
  repeat
    ({early = early, late = late})[name]()
    now = ljprof.report()
  until now.duration > first.duration + 0.8 and now.samples > first.samples + 100
  return now.duration
end)
${OBEDIENT}`;

test('ranges and kept profiles', async (t) => {
  const host = await startHost(t, PHASES, '{port = 0, source = true}');
  await host.evaluate('assert(ljprof.start({interval = 2}))');
  const turn = Number(await host.evaluate(`phase('early')`));
  const end = Number(await host.evaluate(`phase('late')`));
  await host.evaluate('assert(ljprof.stop())');
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#range', 'Drag');
  const strip = page.locator('#strip canvas');
  const table = async () => (await rowsOf(page, '#functions')).join('\n');

  await drag(page, 0.01 * turn / end, 0.7 * turn / end);
  await sees(page, '#hottest', 'early');
  assert.doesNotMatch(await table(), /^late /m);
  await press(page, 'Use as baseline');
  await drag(page, 0.99, (turn + (end - turn) * 0.3) / end);
  await sees(page, '#hottest', 'late');
  const comparison = await table();
  assert.match(comparison, /^late .* \| \+\d\d+\.\d$/m);
  assert.match(comparison, /^early .* \| 0\.0% \| 0\.0% .* \| −\d\d+\.\d$/m);
  await screenshot(page, 'ranges');

  await page.reload();
  await sees(page, '#hottest', 'late');
  assert.equal(await table(), comparison);
  await page.getByLabel('Compare with').selectOption('nothing');
  await press(page, 'Show all');
  await strip.press('ArrowRight');
  const first = await page.locator('#range').innerText();
  await strip.press('Shift+ArrowRight');
  const seconds = (text) => Number(text.match(/^Showing 0–(.*) s$/)[1]);
  assert.equal(seconds(await page.locator('#range').innerText()), 2 * seconds(first));
  await page.keyboard.press('Escape');

  appendFileSync(join(host.directory, 'app.lua'), '\n-- edited');
  await host.evaluate(`assert(ljprof.start({interval = 2})), phase('late'), assert(ljprof.stop())`);
  await page.waitForFunction(() => document.querySelector('#profile').value === '2');
  await sees(page, '#changed-source');
  assert.doesNotMatch(await table(), /^early /m);
  await page.getByLabel('Compare with').selectOption('1');
  await sees(page, '#functions', 'early');
  await page.getByLabel('Compare with').selectOption('nothing');
  await page.getByLabel('Profile', {exact: true}).selectOption('1');
  await sees(page, '#functions', 'early');
  assert.deepEqual(problems, []);
});
