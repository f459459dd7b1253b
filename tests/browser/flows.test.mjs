// The main flows from end to end, using only what Playwright can do in Firefox too.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';
import {pathToFileURL} from 'node:url';
import {get} from '../http/client.mjs';
import {countPixels, drag, openFile, openProfiles, pointAt, press, rowsOf, sees} from './page.mjs';
import {keepHistory, startShop} from './shop.mjs';

test('record, zoom, search, filter, look back, compare, open and save', async (t) => {
  const host = await startShop(t);
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#notice', 'No profile yet');
  await press(page, 'Start');
  await sees(page, '#status', 'Recording');
  await host.evaluate(`work('browse'), work('browse'), work('browse'), work('order')`);
  await press(page, 'Stop');
  await sees(page, '#toggle', /^Start$/);
  await sees(page, '#values', 'POST /order');
  assert.ok(await countPixels(page, 'lua') > 5000);

  assert.ok(await pointAt(page, 0.3, /^browse /));
  await page.mouse.down();
  await page.mouse.up();
  await sees(page, '#focus', 'is in browse');
  await page.reload();
  await sees(page, '#focus', 'is in browse');
  await page.evaluate(() => history.back());
  await sees(page, '#focus', 'Click a frame');

  await page.keyboard.press('/');
  await page.keyboard.type('order (app.lua:3)');
  await sees(page, '#matched', /^[1-9].*% matched$/);
  assert.equal((await rowsOf(page, '#functions')).length, 1);
  await page.keyboard.press('Escape');
  await page.locator('#values button', {hasText: 'POST /order'}).click();
  await sees(page, '#hottest', 'order');

  await keepHistory(host);
  await get(host, '/profile/history/stop');
  await press(page, 'History');
  await sees(page, '#source', 'stopped');
  await drag(page, 0.02, 0.2);
  await sees(page, '#hottest', 'browse');
  await page.getByLabel('Compare with').selectOption('1');
  await sees(page, '#functions', 'Δ self');

  await openFile(page, 'small.folded', 'main;f (a.lua:1) 3');
  assert.deepEqual(await rowsOf(page, '#functions'), ['f (a.lua:1) | 100.0% | 100.0%']);

  const saved = join(host.directory, 'saved.html');
  writeFileSync(saved, (await get(host, '/profile/download?format=html')).bytes);
  await page.goto(pathToFileURL(saved).href);
  await sees(page, '#functions', 'browse');
  assert.deepEqual(await page.locator('#views button:visible').allTextContents(), ['Profile']);
  assert.deepEqual(problems, []);
});
