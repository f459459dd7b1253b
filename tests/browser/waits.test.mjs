// Wall time on a host that blocks half the time. For the other half Tarantool is idle, and LuaJIT computes.
import assert from 'node:assert/strict';
import test from 'node:test';
import {isTarantool, startHost} from '../http/host.mjs';
import {openProfiles, press, screenshot, sees} from './page.mjs';

// On Tarantool 3 a poll may end early. A sleep counts from when the event loop last read the clock.
const ROUND = isTarantool
  ? `local clock, fiber = require('clock'), require('fiber')
    local last = clock.monotonic() + 0.05 repeat ffi.C.poll(nil, 0, 10) until clock.monotonic() > last
    fiber.sleep(0) fiber.sleep(0.05)`
  : 'ffi.C.poll(nil, 0, 50) local last = os.clock() + 0.03 repeat for _ = 1, 1e6 do end until os.clock() > last';

test('the bar has blocked and idle time, in every mode', async (t) => {
  const host = await startHost(t, `local ffi = require('ffi') ffi.cdef('int poll(void *, unsigned long, int);')
while true do ${ROUND} end`);
  const {page, problems} = await openProfiles(t, host);
  await page.getByLabel('Clock').selectOption('wall time');
  for (const mode of ['whole stacks', 'innermost frames', 'counters only']) {
    await page.getByLabel('Record').selectOption(mode);
    await press(page, 'Start');
    await sees(page, '#toggle', /^Stop$/);
    await sees(page, '#states', isTarantool ? /Blocked [3-6]\d\.\d%Idle [3-6]\d\.\d%/ : /Compiled.*Blocked [1-8]\d\./);
    await screenshot(page, mode);
    await press(page, 'Stop');
  }
  await page.getByLabel('Record').selectOption('whole stacks');
  await page.getByLabel('Interval in milliseconds').fill('60000');
  await press(page, 'Start');
  await sees(page, '#notice', 'A sample takes 60000 ms of wall time.');
  assert.deepEqual(problems, []);
});
