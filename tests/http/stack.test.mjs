// /profile/stack, with no profile running.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {get, until} from './client.mjs';
import {isTarantool, startHost} from './host.mjs';

async function stackWith(host, part) {
  return until(async () => {
    const {text} = await get(host, '/profile/stack');
    return text.includes(part) && text;
  });
}

test('a VM that spins in compiled code', async (t) => {
  const host = await startHost(t, `
    local function stuck() while true do end end
    local function caller() stuck() end
    caller()`);
  const text = await stackWith(host, '[compiled]');
  assert.deepEqual(text.split('\n').slice(0, 4), [
    '#0 [lua] in [compiled]', '#1 [lua] in stuck app.lua:2', '#2 [lua] in caller app.lua:3',
    '#3 [lua] in main chunk app.lua:4',
  ]);
  const {json} = await get(host, '/profile/stack?format=json');
  assert.equal(json.vmstate, 'TRACE');
  assert.deepEqual(json.frames[1], {kind: 'lua', name: 'stuck', file: 'app.lua', line: 2});
  assert.match(json.frames.at(-1).address, /^0x[0-9a-f]+$/);
});

test('a VM that is blocked in a system call, which goes on undisturbed', async (t) => {
  const host = await startHost(t, `
    local ffi = require('ffi')
    ffi.cdef('int stack_poll(void *, unsigned long, int) asm("poll"); int sighold(int);')
    ffi.C.sighold(14) -- Tarantool 3 wakes itself with SIGALRM.
    local function waiting() print(ffi.C.stack_poll(ffi.new('int[2]', 0, 1), 1, -1)) end
    waiting()
    os.exit(0)`);
  const text = await stackWith(host, 'poll');
  assert.match(text, /^#0 0x[0-9a-f]+ in \w*poll/);
  assert.match(text, /\[lua\] in ffi\.__call\n#\d+ \[lua\] in waiting app\.lua:5\n/);
  assert.doesNotMatch(text, /truncated/);
  host.child.stdin.write('\n');
  assert.equal(await host.line(), '1');
});

test("an idle Tarantool's event loop has native frames only", {skip: !isTarantool}, async (t) => {
  const host = await startHost(t, `require('fiber').sleep(600)`);
  const text = await stackWith(host, 'ev_run');
  assert.match(text, / in main\b/);
  assert.doesNotMatch(text, /\[lua\]|truncated/);
});
