// What the viewer says when it has no graph to show.
import assert from 'node:assert/strict';
import {truncateSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';
import {gzipSync} from 'node:zlib';
import {BUSY, startHost} from '../http/host.mjs';
import {drop, openFile, openPage, openProfiles, press, screenshot, sees} from './page.mjs';

test('idle, then empty', async (t) => {
  const host = await startHost(t);
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#notice', 'No profile yet');
  await sees(page, '#process', `pid ${host.child.pid}`);
  await screenshot(page, 'idle');
  await page.getByLabel('Interval in milliseconds').fill('60000');
  await press(page, 'Start');
  await sees(page, '#notice', 'Waiting for the first sample');
  await press(page, 'Stop');
  await sees(page, '#notice', 'No samples');
  assert.ok(await page.locator('#graph').isHidden());
  await screenshot(page, 'empty');
  assert.deepEqual(problems, []);
});

test('counters only', async (t) => {
  const host = await startHost(t, BUSY);
  const {page, problems} = await openProfiles(t, host);
  await page.getByLabel('Record').selectOption('counters only');
  await press(page, 'Start');
  await sees(page, '#notice', 'Counters only');
  await sees(page, '#states', /Compiled \d/);
  assert.ok(await page.locator('#graph').isHidden());
  await screenshot(page, 'counters');
  assert.deepEqual(problems, []);
});

test('a refusal names its cause, and goes with the next success', async (t) => {
  const host = await startHost(t);
  const {page} = await openProfiles(t, host);
  await page.getByLabel('Interval in milliseconds').fill('soon');
  await press(page, 'Start');
  await sees(page, '#refusal', /Cannot start: .*interval.*soon/);
  await screenshot(page, 'refusal');
  await page.getByLabel('Interval in milliseconds').fill('10');
  await press(page, 'Start');
  await sees(page, '#status', 'Recording');
  assert.ok(await page.locator('#refusal').isHidden());
});

test('a bad file and a missing profile get a message', async (t) => {
  const host = await startHost(t);
  const {page} = await openPage(t, `${host.url}/#id=7&base=8&range=x&sort=y&zoom=z`);
  await sees(page, '#notice', 'That profile is gone');
  await openFile(page, 'good.folded', 'main;work 3');
  await page.evaluate(() => { location.hash += '&base=8&range=x&sort=y&zoom=z'; });
  await sees(page, '#no-baseline', 'nothing is compared');
  await drop(page, 'bad.folded', 'main;work 3\nmain;oops\n');
  await sees(page, '#refusal', /Cannot open bad.folded: .*line 2/);
  await sees(page, '#functions', 'work');
  const large = join(host.directory, 'large.folded');
  writeFileSync(large, '');
  truncateSync(large, (32 << 20) + 1);
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), press(page, 'Open file')]);
  await chooser.setFiles(large);
  await sees(page, '#refusal', 'larger than 32 MiB');
});

test('the viewer is at most 40 KB gzipped', async (t) => {
  const host = await startHost(t);
  await fetch(`${host.url}/profile/start?mode=D`);
  const saved = await (await fetch(`${host.url}/profile/download?format=html`)).text();
  assert.match(saved, /class FlameGraph/);
  assert.ok(gzipSync(saved).length <= 40000, `${gzipSync(saved).length} bytes`);
});

test('a lost server is reported, and found again', async (t) => {
  const host = await startHost(t);
  const {page} = await openProfiles(t, host);
  await sees(page, '#notice', 'No profile yet');
  // The port stays taken, so that the viewer cannot reach another test's server.
  await page.context().setOffline(true);
  await sees(page, '#outage', 'does not answer');
  await screenshot(page, 'outage');
  await page.context().setOffline(false);
  await page.locator('#outage').waitFor({state: 'hidden'});
});
