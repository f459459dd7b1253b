// Tarantool with transactions, net.box clients and a thousand fibers.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {get} from '../http/client.mjs';
import {startBank} from './applications.mjs';
import {START, profileOnce, stacksWith, untilSeen, underLoad} from './profiling.mjs';

test('no transaction fails, and the stacks of fibers never mix', {timeout: 120000}, async (t) => {
  const bank = await startBank(t);
  const text = await underLoad(() => bank.load(2), async () => {
    await profileOnce(bank, 0.5);
    await get(bank, START);
    return untilSeen(bank, /teller .*;transfer .*;move_money /, /is_balanced /, /;ev_run[; ]/);
  });
  assert.deepEqual(stacksWith(text, /teller .*(teller|is_balanced) |is_balanced .*(teller|transfer) /), []);
  assert.deepEqual(stacksWith(text, /;ev_run;.*\.lua:/), []);
  bank.child.kill('SIGTERM');
  assert.deepEqual(await bank.exited, [0, null]);
});
