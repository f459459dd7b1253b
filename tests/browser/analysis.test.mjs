// The graph's switches, the tables and comparisons, on files whose figures are known.
import assert from 'node:assert/strict';
import test from 'node:test';
import {startHost} from '../http/host.mjs';
import {countPixels, openFile, openProfiles, pointAt, press, rowsOf, screenshot, sees} from './page.mjs';

const [HANDLE, PARSE, WALK] = ['handle (a.lua:1)', 'parse (a.lua:5)', 'walk (a.lua:9)'];

/** The counts add up to 100 times `scale`. */
const folded = (parse, walk, scale) => [
  [`main;lua_pcall;${HANDLE};${PARSE}`, parse],
  [`main;lua_pcall;${HANDLE};${PARSE};memcpy`, 20],
  [`main;lua_pcall;${HANDLE};${WALK};${WALK};[compiled]`, walk],
  [`main;lua_pcall;${HANDLE};${WALK}`, 10],
  [`main;lua_pcall;${HANDLE};${WALK};[GC]`, 15],
  ['main;poll', 5],
].map(([stack, count]) => `${stack} ${count * scale}\n`).join('');

test('a known profile', async (t) => {
  const host = await startHost(t);
  const {page, problems} = await openProfiles(t, host, {deviceScaleFactor: 2});
  await sees(page, '#notice', 'No profile yet');
  await openFile(page, 'before.folded', folded(10, 40, 1));
  const canvas = page.locator('#flame canvas');
  const step = (name, work) => t.test(name, async () => {
    await page.evaluate(() => { location.hash = 'id=file1'; });
    await work();
    assert.deepEqual(problems, []);
  });

  await step('the table counts recursion once, and sorts', async () => {
    assert.ok(await page.locator('#strip').isHidden());
    assert.deepEqual((await rowsOf(page, '#functions')).slice(0, 4), [
      `${WALK} | 50.0% | 65.0% | 80.0%`, 'memcpy | 20.0% | 20.0% | ', '[GC] | 15.0% | 15.0% | ',
      `${PARSE} | 10.0% | 30.0% | 0.0%`]);
    const total = page.locator('th button[value=total]');
    await total.click();
    assert.equal((await rowsOf(page, '#functions'))[0], `${HANDLE} | 0.0% | 95.0% | `);
    await page.keyboard.press('Enter');
    assert.equal((await rowsOf(page, '#functions')).at(-1), `${HANDLE} | 0.0% | 95.0% | `);
  });

  await step('a selected function has callers and callees', async () => {
    await page.locator('#functions button', {hasText: PARSE}).click();
    await sees(page, '#amounts', 'Total 30.0% (30 samples) · self 10.0% (10 samples)');
    assert.deepEqual(await rowsOf(page, '#callees'), ['20.0% | memcpy']);
    assert.deepEqual(await rowsOf(page, '#callers'), [`30.0% | ${HANDLE}`]);
    await page.locator('#callers button').click();
    assert.deepEqual(await rowsOf(page, '#callees'), [`65.0% | ${WALK}`, `30.0% | ${PARSE}`]);
  });

  await step('search', async () => {
    await page.keyboard.press('/');
    await page.keyboard.type('walk|mem');
    await sees(page, '#matched', '85.0% matched');
    assert.equal((await rowsOf(page, '#functions')).length, 2);
    assert.ok(await countPixels(page, 'match') > 10000);
    await page.getByLabel('Search').fill('parse (');
    await sees(page, '#matched', /^30.0% matched$/);
    await page.getByLabel('Search').fill('absent (');
    await sees(page, '#matched', '0.0% matched as plain text');
    await page.keyboard.press('Escape');
    assert.equal(await countPixels(page, 'match'), 0);
  });

  await step('start-up and C frames', async () => {
    assert.equal(await pointAt(page, 0.5, /^lua_pcall/), null);
    await page.getByLabel('Show every frame').check();
    assert.match(await pointAt(page, 0.5, /^lua_pcall/), /Total 95.0%/);
    await page.getByLabel('Hide C frames').check();
    assert.deepEqual(await rowsOf(page, '#functions'), [
      `${WALK} | 50.0% | 65.0% | 80.0%`, `${PARSE} | 30.0% | 30.0% | 0.0%`, '[GC] | 15.0% | 15.0% | ',
      '[no Lua caller] | 5.0% | 5.0% | ', `${HANDLE} | 0.0% | 95.0% | `]);
  });

  await step('callees first, as a flame', async () => {
    await page.getByLabel('Order').selectOption('Callees first');
    await page.getByLabel('Shape').selectOption('Flame');
    const {width, height} = await canvas.boundingBox();
    await canvas.hover({position: {x: width * 0.9, y: height - 30}});
    await sees(page, '#tooltip', /^walk .*Total 50.0%.*self 50.0%.*Compiled 80.0%/);
    await canvas.hover({position: {x: width * 0.1, y: height - 50}});
    await sees(page, '#tooltip', /^walk .*Total 15.0%.*self 0.0%/);
    await page.mouse.move(0, 0);
  });

  await step('the keyboard and the Back button zoom', async () => {
    for (const key of ['ArrowDown', 'ArrowDown', 'ArrowLeft']) await canvas.press(key);
    await sees(page, '#tooltip', PARSE);
    await canvas.press('Enter');
    await sees(page, '#focus', `30.0% of the profile is in ${PARSE}`);
    await canvas.press('Backspace');
    await sees(page, '#focus', HANDLE);
    await page.goBack();
    await sees(page, '#focus', PARSE);
  });

  await step('the canvas follows the screen and the theme', async () => {
    assert.equal(await canvas.evaluate(({width, clientWidth}) => width / clientWidth), 2);
    const light = await canvas.evaluate((element) => element.toDataURL());
    await page.emulateMedia({colorScheme: 'dark'});
    await page.waitForFunction((before) => document.querySelector('#flame canvas').toDataURL() !== before, light);
    assert.ok(await countPixels(page, 'lua') > 10000);
  });

  await step('a comparison goes by shares, not by counts', async () => {
    await openFile(page, 'after.folded', folded(35, 15, 7));
    await page.getByLabel('Compare with').selectOption('before.folded');
    const rows = await rowsOf(page, '#functions');
    assert.deepEqual(rows.slice(0, 3), [
      `${PARSE} | 35.0% | 55.0% | +25.0 | +25.0`, `${WALK} | 25.0% | 40.0% | −25.0 | −25.0`,
      'memcpy | 20.0% | 20.0% | 0.0 | 0.0']);
    assert.ok(await countPixels(page, 'more3') > 10000 && await countPixels(page, 'less3') > 10000);
    assert.match(await pointAt(page, 0.3, /^parse/), /Baseline 30.0% · change \+25.0/);
    await screenshot(page, 'comparison');
    await press(page, 'Swap');
    assert.equal((await rowsOf(page, '#functions'))[0], `${WALK} | 50.0% | 65.0% | +25.0 | +25.0`);
  });
});
