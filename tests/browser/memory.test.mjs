// The memory page: the plot, and the retained and native views.
import assert from 'node:assert/strict';
import {copyFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';
import {pathToFileURL} from 'node:url';
import {LEAKS, startPreloaded} from './leaks.mjs';
import {startHost} from '../http/host.mjs';
import {countPixels, download, gone, openFile, openPage, press, rowsOf, screenshot, sees} from './page.mjs';

const choose = (page, view) => page.getByLabel('Bytes').selectOption(view);

test('only a click takes a snapshot, and the next shows what grew', async (t) => {
  const host = await startHost(t, LEAKS);
  const {page, problems} = await openPage(t, 'about:blank');
  let forks = 0;
  page.on('request', (request) => { forks += request.url().includes('view=retained'); });
  await page.goto(`${host.url}/#id=heap`);
  await sees(page, '#parts', /Now:RSS \d+\.\d MiBLua heap \d+\.\d MiB/);
  await choose(page, 'Retained');
  await page.reload();
  await sees(page, '#notice', 'No snapshot yet');
  await page.waitForResponse(/profile\/memory\?/);
  assert.equal(forks, 0);

  await press(page, 'Take a snapshot');
  await sees(page, '#counters', /^\d+\.\d MiB retained$/);
  assert.match((await rowsOf(page, '#functions'))[0], /^\[\*\] \(in _G\.steady\) \| 7\.\d MiB \| 7\.\d MiB$/);
  await sees(page, '#functions', 'upvalue sessions (app.lua:');
  await sees(page, '#values', 'string');
  await gone(page, '#states');
  await screenshot(page, 'retained');

  await host.evaluate('grow()');
  await press(page, 'Take another and compare');
  await sees(page, '#legend', 'More bytes');
  const rows = await rowsOf(page, '#functions');
  assert.match(rows[0], /^\[\*\] \(in app\.cache.*upvalue sessions\) \| .* \| \+3\.\d MiB$/);
  assert.ok(await countPixels(page, 'more3') > 1000);
  await screenshot(page, 'retained-growth');
  // Its share has fallen, and its bytes have not.
  await page.locator('#search').fill('[*] (in _G.steady)');
  assert.match((await rowsOf(page, '#functions'))[0], / \| 0 B \| 0 B$/);
  await page.goBack();
  await page.goBack();
  await gone(page, '#swap');
  assert.equal(forks, 2);

  const saved = join(host.directory, 'saved.html');
  copyFileSync(await download(page, 'html'), saved);
  await page.reload();
  await sees(page, '#notice', 'That snapshot is gone');
  assert.equal(forks, 3);
  await openFile(page, 'a.pb.gz', await (await fetch(`${host.url}/profile/heap?view=retained`)).arrayBuffer());
  await sees(page, '#functions', '[*] (in _G.steady)');
  await page.goto(pathToFileURL(saved).href);
  await sees(page, '#functions', '[*] (in _G.steady)');
  await gone(page, '#snapshot');
  assert.deepEqual(problems, []);
});

test('a snapshot that would pause too long can be insisted on', async (t) => {
  const host = await startHost(t, LEAKS);
  const {page} = await openPage(t, `${host.url}/#id=retained`);
  // A lower default stands for a larger process.
  await page.route((url) => url.searchParams.get('view') === 'retained' && !url.searchParams.has('max_pause'),
    (route) => route.continue({url: `${route.request().url()}&max_pause=0.001`}));
  await press(page, 'Take a snapshot');
  await sees(page, '#refusal', 'max_pause');
  await screenshot(page, 'refused');
  await press(page, 'Take it despite the pause');
  await sees(page, '#functions', '_G.steady');
  await gone(page, '#insist');
});

test('the history plots the memory, summed over the workers that live', async (t) => {
  const host = await startHost(t, LEAKS);
  const {page, problems} = await openPage(t, `${host.url}/#id=heap`);
  await press(page, 'Start the history to plot these');
  await sees(page, '#plot-scale', /0 to \d+\.\d MiB/);
  await host.evaluate('grow()');
  await screenshot(page, 'memory-plot');

  // Worker 1 ends after 10 s.
  const points = Array.from({length: 31}, (_, i) => [
    ...i <= 10 ? [{time: 1.8e9 + i, pid: 1, rss: 100 * 2 ** 20}] : [], {time: 1.8e9 + i + 0.5, pid: 2, rss: 50 * 2 ** 20},
  ]).flat();
  await page.route(/memory\/history/, (route) => route.fulfill({json: points}));
  await sees(page, '#plot-scale', '0 to 150.0 MiB');
  const plot = page.locator('#plot svg');
  const {width} = await plot.boundingBox();
  for (const [x, rss] of [[1, '150.0'], [width * 0.3, '150.0'], [width * 0.5, '50.0']]) {
    await plot.hover({position: {x, y: 50}});
    await sees(page, '#parts', `:RSS ${rss} MiB`);
  }
  assert.deepEqual(problems, []);
});

test('the native view names what it lacks', async (t) => {
  const host = await startHost(t, LEAKS);
  const {page} = await openPage(t, `${host.url}/#id=native`);
  await sees(page, '#notice', 'No native profile yet');
  await press(page, 'Start sampling');
  await sees(page, '#refusal', 'LD_PRELOAD');
  await choose(page, 'Live');
  await press(page, 'Start sampling');
  await sees(page, '#source', 'Sampling is on');
  await choose(page, 'Native');
  await sees(page, '#notice', /The server says: .*native/);
});

test('the native view follows a leak through malloc', async (t) => {
  const host = await startPreloaded(t);
  const {page, problems} = await openPage(t, `${host.url}/#id=native`);
  await press(page, 'Start sampling');
  await sees(page, '#source', 'Sampling is on');
  await host.evaluate('leak()');
  await sees(page, '#hottest', 'leak');
  await sees(page, '#counters', /\d\d\.\d MiB not freed/);
  await screenshot(page, 'native');
  assert.match(page.url(), /#id=native$/);
  await press(page, 'Use as baseline');
  await sees(page, '#legend', 'More bytes');
  await host.evaluate('leak()');
  await sees(page, '#functions tbody tr:first-child', /^leak .*\+\d\d+\.\d MiB$/);
  await choose(page, 'Allocated');
  assert.match(page.url(), /#id=heap%7E.*measure=allocated/);
  assert.deepEqual(problems, []);
});
