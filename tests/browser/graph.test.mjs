// The flame graph of a busy host.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {readFileSync} from 'node:fs';
import {createServer, request} from 'node:http';
import test from 'node:test';
import {gunzipSync} from 'node:zlib';
import {BUSY, startHost} from '../http/host.mjs';
import {openPage, pointAt, press, record, screenshot, sees} from './page.mjs';

// By name, `heavy` is drawn left of `light`, and it takes three quarters of the width.
const TWO_CALLERS = `
local function burn(n) local x = 0 for i = 1, n do x = x + i % 7 end return x end
local function heavy() burn(3000) end
local function light() burn(1000) end
jit.off()
while true do heavy() light() end`;

async function download(page, format) {
  const [file] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', {name: format}).click()]);
  return readFileSync(await file.path());
}

/** How many pixels of the canvas have the legend's colour for Lua frames. */
const countLuaPixels = (page) => page.evaluate(() => {
  const canvas = document.querySelector('canvas');
  const colour = getComputedStyle(document.querySelector('#legend .kind-lua')).backgroundColor;
  const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
  let count = 0;
  for (let i = 0; i < data.length; i += 4) count += colour === `rgb(${data[i]}, ${data[i + 1]}, ${data[i + 2]})`;
  return count;
});

test('start, stop, zoom and download', async (t) => {
  const host = await startHost(t, TWO_CALLERS);
  const {page, problems} = await openPage(t, host.url);
  await record(page);
  await sees(page, '#hottest', /burn \(app\.lua:2\)/);
  assert.ok(await countLuaPixels(page) > 10000);

  const folded = (await download(page, 'folded')).toString().trim().split('\n');
  const weigh = (lines) => lines.reduce((sum, line) => sum + Number(line.split(' ').at(-1)), 0);
  const share = (100 * weigh(folded.filter((line) => line.includes('light (app.lua:4)'))) / weigh(folded)).toFixed(1);
  assert.ok(gunzipSync(await download(page, 'pprof')).includes('burn'));

  assert.ok(await pointAt(page, 0.3, /^heavy /));
  assert.match(await pointAt(page, 0.9, /^light /), new RegExp(`Total ${share}%`));
  await page.mouse.down();
  await page.mouse.up();
  await sees(page, '#focus', `${share}% of the profile is in light (app.lua:4)`);
  assert.ok(await pointAt(page, 0.3, /^light /));
  await screenshot(page, 'zoomed');
  await press(page, 'Reset zoom');
  assert.ok(await pointAt(page, 0.3, /^heavy /));

  await page.setViewportSize({width: 700, height: 800});
  await page.waitForFunction(() => document.querySelector('canvas').width < 700);
  assert.ok(await pointAt(page, 0.9, /^light /));
  assert.deepEqual(problems, []);
});

test('follows a profile started elsewhere, and keeps the zoom while it grows', async (t) => {
  const host = await startHost(t, BUSY);
  const {page, problems} = await openPage(t, host.url);
  await sees(page, '#notice', 'No profile yet');
  assert.equal((await fetch(`${host.url}/profile/start?interval=7`)).status, 200);
  await sees(page, '#hottest', 'spin');
  assert.equal(await page.getByLabel('Interval in milliseconds').inputValue(), '7');
  await page.locator('#hottest button').click();
  for (let update = 0; update < 2; update++) await page.waitForResponse(/\/data\?/);
  await sees(page, '#focus', 'is in spin');
  await page.keyboard.press('Escape');
  await sees(page, '#focus', 'Click a frame');
  assert.deepEqual(problems, []);
});

test('markup in a name stays text', async (t) => {
  const markup = '</script><img src=x>"&amp';
  const host = await startHost(t, `loadstring([[${BUSY}]], [[@${markup}]])()`);
  const {page, problems} = await openPage(t, host.url);
  await record(page);
  await sees(page, '#hottest', markup);
  await page.locator('#hottest button').click();
  await sees(page, '#focus', markup);
  assert.ok((await pointAt(page, 0.5, /<img/)).includes(markup));
  assert.equal(await page.locator('img').count(), 0);
  assert.deepEqual(problems, []);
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
  const {page, problems} = await openPage(t, `http://127.0.0.1:${proxy.address().port}/prefix/`,
    {httpCredentials: {username: 'anyone', password: 'a-token-for-this-test'}});
  await record(page);
  await sees(page, '#hottest', 'spin');
  assert.match((await download(page, 'folded')).toString(), /spin/);
  assert.deepEqual(problems, []);
});
