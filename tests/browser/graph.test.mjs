// The flame graph of a busy host.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {copyFileSync} from 'node:fs';
import {createServer, request} from 'node:http';
import {join} from 'node:path';
import test from 'node:test';
import {pathToFileURL} from 'node:url';
import {gunzipSync} from 'node:zlib';
import {BUSY, startHost} from '../http/host.mjs';
import {
  countPixels, download, downloadBytes, drop, openFile, openPage, openProfiles, pointAt, press, record, rowsOf, screenshot, sees,
} from './page.mjs';

// By name, `heavy` is drawn left of `light`, and it takes three quarters of the width.
const TWO_CALLERS = `
local function burn(n) local x = 0 for i = 1, n do x = x + i % 7 end return x end
local function heavy() burn(3000) end
local function light() burn(1000) end
jit.off()
while true do heavy() light() end`;

test('start, stop, zoom, source lines, download and open again', async (t) => {
  const host = await startHost(t, TWO_CALLERS, '{port = 0, source = true}');
  const {page, problems} = await openProfiles(t, host);
  await record(page);
  await sees(page, '#hottest', /burn \(app\.lua:2\)/);
  assert.ok(await countPixels(page, 'lua') > 10000);

  const folded = (await downloadBytes(page, 'folded')).toString().trim().split('\n');
  const weigh = (lines) => lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  const share = (100 * weigh(folded.filter((line) => line.includes('light (app.lua:4)'))) / weigh(folded)).toFixed(1);
  assert.ok(gunzipSync(await downloadBytes(page, 'pprof')).includes('burn'));
  assert.match((await downloadBytes(page, 'svg')).toString(), /<svg[^]*burn/);
  assert.match((await rowsOf(page, '#lines'))[0], /\| 2 +local function burn\(n\)/);
  assert.ok(await page.locator('#changed-source').isHidden());

  assert.ok(await pointAt(page, 0.3, /^heavy /));
  assert.match(await pointAt(page, 0.9, /^light /), new RegExp(`Total ${share}% \\(.* m?s\\)[^]*app\\.lua:4$`));
  await page.mouse.down();
  await page.mouse.up();
  await sees(page, '#focus', `${share}% of the profile is in light (app.lua:4)`);
  assert.ok(await pointAt(page, 0.3, /^light /));
  await screenshot(page, 'zoomed');
  await press(page, 'Reset zoom');
  assert.ok(await pointAt(page, 0.3, /^heavy /));

  await page.setViewportSize({width: 700, height: 800});
  await page.waitForFunction(() => document.querySelector('#flame canvas').width < 700);
  assert.ok(await pointAt(page, 0.9, /^light /));

  await press(page, 'Current stack');
  await sees(page, '#stack pre', /\[lua\] in .* app\.lua:6/);
  await press(page, 'Close');

  for (const format of ['pprof', 'sysprof', 'folded']) {
    await page.getByLabel('Profile', {exact: true}).selectOption('1');
    await openFile(page, `saved-${format}`, await downloadBytes(page, format));
    await page.getByLabel('Search').fill('^light ');
    await sees(page, '#matched', `${share}% matched`);
  }
  assert.deepEqual(problems, []);
});

test('follows a profile started elsewhere, and keeps the zoom while it grows', async (t) => {
  const host = await startHost(t, BUSY);
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#notice', 'No profile yet');
  assert.equal((await fetch(`${host.url}/profile/start?interval=7`)).status, 200);
  await sees(page, '#hottest', 'spin');
  assert.equal(await page.getByLabel('Interval in milliseconds').inputValue(), '7');
  await page.locator('#hottest button').click();
  for (let update = 0; update < 2; update++) await page.waitForResponse(/format=data/);
  await sees(page, '#focus', 'is in spin');
  assert.ok(await countPixels(page, 'compiled') > 10000);
  await page.keyboard.press('Escape');
  await sees(page, '#focus', 'Click a frame');
  assert.deepEqual(problems, []);
});

test('markup in a name stays text, also in a saved page that works offline', async (t) => {
  const markup = '</script><img src=x>"&amp';
  const host = await startHost(t, `loadstring([[${BUSY}]], [[@${markup}]])()`);
  const {page, problems} = await openProfiles(t, host);
  await record(page);
  const saved = join(host.directory, 'saved.html');
  copyFileSync(await download(page, 'html'), saved);
  async function checkNames(tab) {
    for (const part of ['#hottest', '#functions', '#details h2', '#callers']) await sees(tab, part, markup);
    await tab.locator('#hottest button').click();
    await sees(tab, '#focus', markup);
    assert.ok((await pointAt(tab, 0.5, /<img/)).includes(markup));
    assert.equal(await tab.locator('img').count(), 0);
  }
  await checkNames(page);
  assert.deepEqual(problems, []);

  const offline = await openPage(t, pathToFileURL(saved).href, {offline: true});
  await checkNames(offline.page);
  assert.match(await offline.page.locator('meta[http-equiv=Content-Security-Policy]').getAttribute('content'),
    /^default-src 'none'; script-src 'sha256-[^' ]+'; style-src 'sha256-[^' ]+';/);
  assert.ok(await offline.page.locator('#control').isHidden());
  await offline.page.reload();
  await sees(offline.page, '#focus', markup);
  await drop(offline.page, 'other.folded', 'a 1');
  await sees(offline.page, '#refusal', 'a saved page has no readers');
  assert.deepEqual(offline.problems, []);
});

test('works with a token, behind a prefix', async (t) => {
  const host = await startHost(t, BUSY, `{port = 0, token = 'a-token-for-this-test'}`);
  const proxy = createServer((incoming, outgoing) => {
    if (!incoming.url.startsWith('/prefix/')) return outgoing.writeHead(404).end();
    const {method, headers} = incoming;
    const forwarded = request(host.url + incoming.url.slice('/prefix'.length), {method, headers},
      (answer) => answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers)));
    incoming.pipe(forwarded.on('error', () => outgoing.destroy()));
  }).listen(0, '127.0.0.1');
  t.after(() => proxy.close());
  await once(proxy, 'listening');
  const {page, problems} = await openPage(t, `http://127.0.0.1:${proxy.address().port}/prefix/#id=`);
  await page.getByLabel('Token').fill('a-mistake');
  await press(page, 'Unlock');
  await sees(page, '#token', 'refused');
  await screenshot(page, 'token');
  await page.getByLabel('Token').fill('a-token-for-this-test');
  await press(page, 'Unlock');
  await sees(page, '#notice', 'No profile yet');
  // The browser itself logs each 401.
  assert.deepEqual(problems.splice(0).filter((problem) => !problem.includes('401')), []);
  await page.reload();
  await record(page);
  await sees(page, '#hottest', 'spin');
  assert.match((await downloadBytes(page, 'folded')).toString(), /spin/);
  assert.deepEqual(problems, []);
});
