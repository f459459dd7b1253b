// The example for this kind of host shows its hot spot.
import assert from 'node:assert/strict';
import test from 'node:test';
import {fileURLToPath} from 'node:url';
import {isTarantool, runHost} from '../http/host.mjs';
import {openPage, pointAt, record, screenshot, sees} from './page.mjs';

const example = fileURLToPath(
  new URL(`../../examples/${isTarantool ? 'tarantool' : 'luajit'}_server.lua`, import.meta.url));

test('the viewer finds edit_distance, and Ctrl-C ends the example', async (t) => {
  process.env.LJPROF_PORT = '0';
  const host = runHost(t, `arg[0] = [[${example}]] dofile(arg[0])`);
  let url;
  while (!url) url = (await host.line()).match(/^Open (\S+)/)?.[1];

  const {page, problems} = await openPage(t, url);
  await sees(page, '#findings-list', /in (edit_distance|check_for_fraud) /);
  await screenshot(page, 'example-findings');
  await record(page);
  await sees(page, '#hottest', /edit_distance \(.*shop\/search\.lua:\d+\)/);
  await screenshot(page, 'example');
  await page.locator('#hottest button').click();
  assert.ok(await pointAt(page, 0.5, /^find_products /));
  await page.emulateMedia({colorScheme: 'dark'});
  await page.setViewportSize({width: 700, height: 800});
  await screenshot(page, 'example-dark');
  assert.deepEqual(problems, []);

  host.child.kill('SIGINT');
  assert.deepEqual(await host.exited, [0, null], host.errors());
});
