// Tarantool with transactions, net.box clients and a thousand fibers; and as a daemon.
import assert from 'node:assert/strict';
import {existsSync, readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, get, until} from '../http/client.mjs';
import {runHost} from '../http/host.mjs';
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

const skip = Boolean(process.env.ASAN_OPTIONS) && "the sanitizer's allocator may stay locked in a forked child";

test('in the background it says what stayed behind, and starts afresh', {timeout: 120000, skip}, async (t) => {
  let pid;
  t.after(() => pid && process.kill(pid, 'SIGKILL'));
  const host = runHost(t, `
    local former = assert(ljprof.serve({port = 0})).port
    assert(ljprof.start({interval = 0.1}))
    box.cfg({background = true, log = 'log', pid_file = 'pid'})
    local told = {server = select(2, ljprof.server()), profile = select(2, ljprof.stop()), former = former}
    told.url = assert(ljprof.serve({port = 0})).url
    local file = io.open('told.tmp', 'w')
    file:write(require('json').encode(told))
    file:close()
    os.rename('told.tmp', 'told')
    local function work() for i = 1, 1e4 do tostring(i) end end
    while true do work() require('fiber').sleep(0.01) end`);
  assert.deepEqual(await host.exited, [0, null]);
  const read = (name) => until(() => existsSync(join(host.directory, name)) && readFileSync(join(host.directory, name), 'utf8'));
  const daemon = JSON.parse(await read('told').finally(async () => { pid = Number(await read('pid')); }));
  assert.match(daemon.server, /parent of a fork/);
  assert.match(daemon.profile, /parent of a fork/);
  await assert.rejects(ask({url: `http://127.0.0.1:${daemon.former}`}, '/'), {code: 'ECONNREFUSED'});
  assert.equal((await get(daemon, START)).json.pid, pid);
  await untilSeen(daemon, /;work /);
});
