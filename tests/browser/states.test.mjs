// What the page says when it has no graph to show.
import assert from 'node:assert/strict';
import test from 'node:test';
import {BUSY, startHost} from '../http/host.mjs';
import {openPage, press, screenshot, sees} from './page.mjs';

test('idle, then empty', async (t) => {
  const host = await startHost(t);
  const {page, problems} = await openPage(t, host.url);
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
  const {page, problems} = await openPage(t, host.url);
  await page.getByRole('combobox').selectOption('counters only');
  await press(page, 'Start');
  await sees(page, '#notice', 'Counters only');
  await sees(page, '#states', /Compiled \d/);
  assert.ok(await page.locator('#graph').isHidden());
  await screenshot(page, 'counters');
  assert.deepEqual(problems, []);
});

test('a refusal names its cause, and goes with the next success', async (t) => {
  const host = await startHost(t);
  const {page} = await openPage(t, host.url);
  await page.getByLabel('Interval in milliseconds').fill('soon');
  await press(page, 'Start');
  await sees(page, '#refusal', /Cannot start: .*interval.*soon/);
  await screenshot(page, 'refusal');
  await page.getByLabel('Interval in milliseconds').fill('10');
  await press(page, 'Start');
  await sees(page, '#status', 'Recording');
  assert.ok(await page.locator('#refusal').isHidden());
});

test('a lost server is reported, and found again', async (t) => {
  const host = await startHost(t);
  const {page} = await openPage(t, host.url);
  await sees(page, '#notice', 'No profile yet');
  // The port stays taken, so that the page cannot reach another test's server.
  await page.context().setOffline(true);
  await sees(page, '#outage', 'does not answer');
  await screenshot(page, 'outage');
  await page.context().setOffline(false);
  await page.locator('#outage').waitFor({state: 'hidden'});
});
