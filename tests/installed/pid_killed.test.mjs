// Whenever the command is killed, its target runs on, takes all its signals and computes the same.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {until} from '../http/client.mjs';
import {succeeded} from './command.mjs';
import {record, startRecording, startTarget} from './outside.mjs';

const KILLS = 200;
const SCRIPT = `
local signalled = ffi.load('${process.env.LJPROF_BUILD}/lib/signalled.so')
ffi.cdef('long signalled_count_lost(int ms);')
local function compute()
  local x, parts = 0, {}
  for i = 1, 3e4 do x = (x * 31 + math.sqrt(i)) % 1000003 parts[i % 100 + 1] = tostring(i) end
  return x .. table.concat(parts)
end
local expected, wrong = compute(), 0
print('ready')
repeat
  if compute() ~= expected or signalled.signalled_count_lost(1) ~= 0 then wrong = wrong + 1 end
until io.open('enough')
print(wrong) os.exit(0)`;

test(`the command is killed at ${KILLS} moments`, {timeout: 280000}, async (t) => {
  let seed = 20;
  const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
  const target = await startTarget(t, SCRIPT);
  const status = () => readFileSync(`/proc/${target.pid}/status`, 'utf8');
  let whileHeld = 0;
  for (let i = 0; i < KILLS; i++) {
    // A third while it starts, a third while it samples, and a third at the next stop that we can catch.
    const recording = i % 3 === 0 ? record(target, '-i', '1') : await startRecording(t, target);
    await sleep(random() * (i % 3 === 0 ? 150 : 20));
    const isHeld = () => /^TracerPid:\t[1-9]/m.test(status());
    for (const end = Date.now() + 200; i % 3 === 2 && Date.now() < end;) {
      if (!isHeld()) continue;
      whileHeld++;
      break;
    }
    recording.child.kill('SIGKILL');
    await recording.ended;
    await until(() => /^State:\t[RS][^]*^TracerPid:\t0$/m.test(status()));
  }
  t.diagnostic(`${whileHeld} kills were aimed at a stop`);
  writeFileSync(join(target.directory, 'enough'), '');
  assert.equal(await succeeded(target), 'ready\n0\n');
});
