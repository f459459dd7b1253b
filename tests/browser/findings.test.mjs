// The page opens on what is wrong, and each finding leads to its evidence.
import assert from 'node:assert/strict';
import test from 'node:test';
import {get} from '../http/client.mjs';
import {BUSY, startHost} from '../http/host.mjs';
import {download, openPage, press, screenshot, sees} from './page.mjs';

test('a busy server opens on its finding, which leads to the function and back', async (t) => {
  const host = await startHost(t, BUSY);
  const {page, problems} = await openPage(t, host.url);
  await sees(page, '#findings-page .notice', /Watching the server, for \d+ s more/);
  await sees(page, '#findings-list li', /^cpu\d+% of CPU time is in spin \(app\.lua:2\)/);
  await screenshot(page, 'findings');
  await page.getByRole('link', {name: 'See the evidence'}).click();
  await sees(page, '#details h2', 'spin');
  assert.ok(await download(page, 'pprof'));
  await page.goBack();
  await sees(page, '#findings-list li', 'spin');

  await page.goto(`${host.url}/#id=evidence-99-time`);
  await sees(page, '#notice h2', 'That evidence is gone');
  assert.deepEqual(problems.filter((problem) => !problem.includes('404')), []);
});

test('a recorded profile opens on its graph, and can be diagnosed', async (t) => {
  const host = await startHost(t, BUSY);
  await get(host, '/profile/start?interval=1&clock=wall');
  const {page, problems} = await openPage(t, host.url);
  await sees(page, '#counters', /\d,\d\d\d samples/);
  await press(page, 'Findings');
  await sees(page, '#findings-list li', 'spin');
  await page.getByLabel('Look at').selectOption('Profile 1');
  await press(page, 'Diagnose');
  await sees(page, '#unchecked p', 'Not checked: jit: the profile has no report of the compiler');
  await page.getByRole('link', {name: 'See the evidence'}).click();
  await sees(page, '#details h2', 'spin');
  assert.deepEqual(problems, []);
});

test('a second busy thread is named beside the graph', async (t) => {
  const host = await startHost(t, `local ffi = require('ffi') ffi.cdef('int compressor_start(unsigned);')
    library = ffi.load(package.searchpath('compressor', package.cpath)) library.compressor_start(5e7) ${BUSY}`);
  await get(host, '/profile/start');
  const {page} = await openPage(t, host.url);
  await sees(page, '#threads', /compressor \(\d+\) \d+\.\d%/);
});
