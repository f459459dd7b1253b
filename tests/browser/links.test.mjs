// The URL names all that is on screen, and all figures and downloads follow from it.
import assert from 'node:assert/strict';
import test from 'node:test';
import {foldedCount, get, until} from '../http/client.mjs';
import {BUSY, startHost} from '../http/host.mjs';
import {drag, gone, openFile, openPage, openProfiles, press, rowsOf, sees, textOf} from './page.mjs';
import {kill, recordWork, startShop} from './shop.mjs';

const chip = (page, hasText) => page.locator('#values button', {hasText});

async function countersOf(page) {
  const [, time, unit, samples] = /^([\d.]+) (m?s) .* ([\d,]+) samples/.exec(await textOf(page, '#counters'));
  return {seconds: time / (unit === 'ms' ? 1000 : 1), samples: Number(samples.replace(',', ''))};
}

/** The host's first work is all interpreted, and its second all compiled. */
async function checkRange(page, end) {
  await sees(page, '#states', /Compiled [1-8]\d\./);
  const whole = await countersOf(page);
  await drag(page, 0.01, end);
  const part = await countersOf(page);
  const [, from, to] = /range=(\d+)-(\d+)/.exec(page.url());
  // The history's first bar may begin before the history does.
  const excess = (to - from) / 1000 - part.seconds;
  assert.ok(excess > -0.06 && excess < 0.09, `${part.seconds} s for ${from}-${to}`);
  assert.ok(part.samples > 0 && part.samples < whole.samples, `${part.samples} of ${whole.samples}`);
  assert.doesNotMatch(await textOf(page, '#states'), /Compiled \d\d/);
}

test('a range of a profile has its own figures, and its link lasts as long as the profile', async (t) => {
  const host = await startShop(t);
  const turn = await recordWork(host, ['browse', 'order']);
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#graph');
  const plainLink = page.url();
  await checkRange(page, turn * 0.6);
  await sees(page, '#downloads', 'Download all');
  const [link, rows] = [page.url(), await rowsOf(page, '#functions')];

  await recordWork(host, ['order']);
  const {page: other} = await openPage(t, link);
  await sees(other, '#hottest', 'browse');
  assert.deepEqual(await rowsOf(other, '#functions'), rows);
  await other.goto(plainLink);
  await gone(other, '#whole');
  assert.equal(await other.locator('#profile').inputValue(), '1');
  assert.deepEqual(problems, []);

  await kill(host);
  await recordWork(await startShop(t, host.port), ['order']);
  await other.reload();
  await sees(other, '#notice', 'That profile is gone');
  await press(other, 'Open Profile 1');
  await sees(other, '#hottest', 'order');
});

test('a range of the history has its own figures, link and downloads', async (t) => {
  const host = await startShop(t);
  await host.evaluate(`assert(ljprof.history.start({interval = 4}))`);
  const turn = Number(await host.evaluate(`work('browse', ljprof.history)`));
  await host.evaluate(`work('order', ljprof.history)`);
  const {json: {duration}} = await get(host, '/profile/history/stop');
  const {page} = await openProfiles(t, host);
  await checkRange(page, 0.6 * turn / duration);
  const link = page.url();
  const copied = async () => (await fetch(await page.getByRole('link', {name: 'folded'}).getAttribute('href'))).text();
  const early = await copied();
  assert.match(early, /browse/);
  assert.doesNotMatch(early, /order/);
  await drag(page, (turn + 0.5 * (duration - turn)) / duration, 0.99);
  assert.doesNotMatch(await copied(), /browse/);
  await press(page, 'Show all');
  assert.ok(foldedCount(await copied()) > foldedCount(early));

  await recordWork(host, ['order']);
  const {page: other} = await openPage(t, link);
  await sees(other, '#hottest', 'browse');
  await sees(other, '#history[aria-current=page]');
});

test('the download of a range that has aged out gives the message of the server', async (t) => {
  const host = await startHost(t, BUSY);
  await get(host, '/profile/history/start?keep=1');
  const {json: {started_ms: from}} = await get(host, '/profile/history?format=data');
  await until(async () => (await get(host, '/profile/history?format=data')).json.started_ms > from + 100);
  const {page} = await openPage(t, `${host.url}/#id=history&range=${from}-${from + 100}`);
  await sees(page, '#gap', 'This range is gone');
  await page.getByRole('link', {name: 'pprof'}).click();
  await sees(page, '#refusal', /Cannot download pprof: .*has aged out/);
});

test('labels and baselines belong to the profile that they were chosen in', async (t) => {
  const host = await startShop(t);
  await recordWork(host, ['browse']);
  await recordWork(host, ['browse', 'order'], `clock = 'wall'`);
  await get(host, '/profile/heap/start');
  const {page, problems} = await openProfiles(t, host);
  await chip(page, 'POST /order').click();
  await page.locator('#hottest button').click();
  await sees(page, '#focus', /% of POST \/order is in order/);
  await page.getByLabel('Compare with').selectOption('1');
  await sees(page, '#no-baseline', 'The baseline has no samples of POST /order');
  await sees(page, '#graph');
  const chosen = page.url();
  await chip(page, 'GET /browse').click();
  await sees(page, '#no-baseline', 'The baseline is of CPU time and the profile of wall time');

  for (const leave of [() => press(page, 'Memory'), () => openFile(page, 'a.folded', 'a 1'), () => press(page, 'Start')]) {
    await page.goto(chosen);
    await sees(page, '#no-baseline', 'POST /order');
    await leave();
    await page.waitForURL((url) => /^#id=[^&]*$/.test(url.hash));
  }
  await host.evaluate(`work('browse')`);
  await sees(page, '#hottest', 'browse');
  await sees(page, '#functions thead', 'Compiled');
  assert.deepEqual(problems, []);
});

test('a link opens with its choices', async (t) => {
  const host = await startShop(t);
  await recordWork(host, ['browse']);
  await recordWork(host, ['order']);
  const {page, problems} = await openPage(t, `${host.url}/#id=1&base=2&native=1&sort=-total&search=brow`);
  await sees(page, '#functions', /Δ self.*browse/s);
  assert.ok(await page.getByLabel('Show every frame').isChecked());
  await page.goto(`${host.url}/#range=0-60000&labels=route%3APOST+%2Forder`);
  await sees(page, '#hottest', 'order');
  await page.goto(`${host.url}/#id=history`);
  await sees(page, '#notice', 'No history yet');
  assert.deepEqual(problems, []);
});
