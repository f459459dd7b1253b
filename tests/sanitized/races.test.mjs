// Has every thread of the module work at once, above all for ThreadSanitizer to watch.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, foldedCount, get, report, until} from '../http/client.mjs';
import {startHost} from '../http/host.mjs';

const ROUNDS = 8;

// ThreadSanitizer holds a signal back until the thread calls into libc, so this loop keeps doing so.
// It then runs the handler where no fault can be caught; with SIGSEGV blocked, ours risks none.
// After two signals at once it can leave all of them blocked, so each round sets the mask anew.
const APPLICATION = `
local ffi, SIG_SETMASK, SIGSEGV = require('ffi'), 2, 11
ffi.cdef('int pthread_sigmask(int, const long *, long *);')
local mask = ffi.new('long[16]', {2 ^ (SIGSEGV - 1), 0})
ffi.C.pthread_sigmask(SIG_SETMASK, mask, nil)
ffi.cdef('int usleep(unsigned);')
-- The sleep has ljprof-waits read the labels.
local function work() local x = 0 for i = 1, 1e4 do x = x + i % 7 end return x + ffi.C.usleep(x % 3 * 500 + 500) end
repeat
  ljprof.with_labels({route = 'work'}, work)
  ljprof.report()
  ffi.C.pthread_sigmask(SIG_SETMASK, mask, nil)
until os.remove('quit')
server:close()
os.exit(0)`;

async function repeat(round) {
  for (let i = 0; i < ROUNDS; i++) await round(i);
}

test('clients start, stop, scrape and download beside each other and the VM', async (t) => {
  const host = await startHost(t, APPLICATION);
  await get(host, '/profile/start?interval=1');
  await until(async () => (await report(host)).samples > 0);
  const startAndStop = async (i) => {
    for (const path of ['/profile/stop', `/profile/start?interval=${1 + i % 3}&mode=${'CLD'[i % 3]}`]) {
      const {status, text} = await ask(host, path);
      assert.ok(status === 200 || status === 409, text);
    }
  };
  async function switchTwice(start, name) {
    for (const path of [start, 'stack', name, `${name}/stop`]) await get(host, `/profile/${path}`);
  }
  await Promise.all([
    startAndStop,
    startAndStop,
    () => get(host, '/debug/pprof/profile?seconds=0.05'),
    (i) => get(host, `/profile/download?format=${['pprof', 'sysprof', 'folded'][i % 3]}`),
    () => switchTwice('history/start?clock=wall&interval=1', 'history'),
    () => switchTwice('heap/start?every=1024', 'heap'),
    () => get(host, '/profile/list'),
    () => get(host, '/profile/stack'),
  ].map(repeat));

  await ask(host, '/profile/stop');
  const {samples, overruns} = await report(host);
  assert.equal(foldedCount((await get(host, '/profile/download?format=folded')).text), samples + overruns);
  await get(host, '/profile/start');
  writeFileSync(join(host.directory, 'quit'), '');
  assert.deepEqual(await host.exited, [0, null]);
});
