// Thousands of starts and stops, from Lua and over HTTP at once, leave nothing behind.
import assert from 'node:assert/strict';
import {existsSync, readFileSync, readdirSync} from 'node:fs';
import {Agent} from 'node:http';
import {test} from 'node:test';

import {ask, until} from '../http/client.mjs';
import {OBEDIENT, startHost} from '../http/host.mjs';
import {START} from './profiling.mjs';

const CYCLES = 1500;
/** A leak of this many bytes a cycle, or more, fails the test. */
const LEAK_MIN = 256;

const SCRIPT = `
  local ffi = require('ffi')
  ffi.cdef('struct heap { size_t before[4], mapped, between[2], used, after[2]; }; struct heap mallinfo2(void);')
  rawset(_G, 'heap_bytes', function()
    local heap = ffi.C.mallinfo2()
    return tonumber(heap.mapped + heap.used)
  end)
  rawset(_G, 'cycle', function(mode)
    local started = 0
    for _ = 1, ${CYCLES} do
      started = started + (ljprof.start({interval = 0.1, mode = mode}) and 1 or 0)
      for i = 1, 1000 do tostring(i + 0.5) end
      ljprof.stop()
    end
    return started
  end)
  ${OBEDIENT}`;

function holdings({child: {pid}}) {
  const timers = `/proc/${pid}/timers`;
  return JSON.stringify({
    descriptors: readdirSync(`/proc/${pid}/fd`).length,
    threads: readdirSync(`/proc/${pid}/task`).length,
    timers: existsSync(timers) && readFileSync(timers, 'utf8'),
  });
}

async function cycleFromBothSides(host, mode) {
  const agent = new Agent({keepAlive: true});
  let isCycling = true;
  async function interfere() {
    while (isCycling) {
      for (const path of [`${START}&mode=${mode}`, '/profile/stop']) {
        const {status, text} = await ask(host, path, {agent});
        assert.ok(status === 200 || status === 409, text);
      }
    }
  }
  const fromLua = host.evaluate(`cycle('${mode}')`).finally(() => { isCycling = false; });
  const [started] = await Promise.all([fromLua, interfere()]).finally(() => agent.destroy());
  assert.ok(Number(started) > 0);
}

test('no descriptor, timer, thread or memory is left', {timeout: 240000}, async (t) => {
  const host = await startHost(t, SCRIPT);
  await host.evaluate('heap_bytes()');
  const before = holdings(host);
  async function heapAfterCycles(mode) {
    await cycleFromBothSides(host, mode);
    await until(() => holdings(host) === before);
    return Number(await host.evaluate('heap_bytes()'));
  }
  await heapAfterCycles('C');
  // Counters only: the store keeps frames until a sweep is worth it, which would look like a leak.
  const heap = await heapAfterCycles('D');
  const growth = await heapAfterCycles('D') - heap;
  t.diagnostic(`the heap has ${heap} bytes, and grew by ${growth}`);
  assert.ok(growth < CYCLES * LEAK_MIN);
});
