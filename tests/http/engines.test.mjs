// The host's own samplers over HTTP, which takes a hop onto the VM's thread.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ask, assertRefused, foldedCount, get, report, until, untilSampled} from './client.mjs';
import {BUSY, isTarantool, startHost} from './host.mjs';

const HAS_SYSPROF = `print(rawget(_G, 'misc') and misc.sysprof and 'yes')`;

test('jit.profile has the same routes, and one engine runs at a time', async (t) => {
  const host = await startHost(t, `jit.off() ${BUSY}`);
  assert.equal((await get(host, '/profile/start?engine=jit.profile')).json.engine, 'jit.profile');
  assertRefused(await ask(host, '/profile/start'), 409, /running already/);
  const scrape = await ask(host, '/debug/pprof/profile?seconds=1&engine=async');
  assert.equal(scrape.status, 409);
  assert.match(scrape.text, /engine 'jit.profile' is running/);
  await untilSampled(host);
  const {json} = await get(host, '/profile/stop');
  const {text} = await get(host, '/profile/download?format=folded');
  assert.equal(foldedCount(text), json.samples + json.overruns);
  assert.match(text, /outer \(app\.lua:3\);spin \(app\.lua:2\)/);
  // The VM lets go of SIGPROF at its next instruction.
  await until(async () => (await ask(host, '/profile/start')).json.engine === 'async');
});

test('a VM that runs no Lua code cannot start one, and the answer says so', async (t) => {
  // Tarantool 3 wakes itself with SIGALRM.
  const host = await startHost(t, `local ffi = require('ffi') ffi.cdef('int sighold(int);')
    ffi.C.sighold(14) io.read()`);
  await until(async () => (await get(host, '/profile/stack')).text.includes('io.read'));
  assertRefused(await ask(host, '/profile/start?engine=jit.profile'), 503, /idle, blocked or in a compiled loop/);
  assert.equal((await get(host, '/profile/start')).json.engine, 'async');
});

test('an idle database starts and stops one', {skip: !isTarantool}, async (t) => {
  const host = await startHost(t, `
    server:close()
    box.cfg({log = 'log'})
    print(assert(ljprof.serve({port = 0})).url)
    require('fiber').sleep(600)`);
  host.url = await host.line();
  await until(async () => (await get(host, '/profile/stack')).text.includes('ev_run'));
  assert.equal((await get(host, '/profile/start?engine=jit.profile')).json.running, true);
  assert.equal((await get(host, '/profile/stop')).json.running, false);
});

test("sysprof gives the host's own file, or a clear error", async (t) => {
  const host = await startHost(t, `${HAS_SYSPROF} jit.off() ${BUSY}`);
  if (await host.line() !== 'yes') {
    assertRefused(await ask(host, '/profile/start?engine=sysprof'), 503, /needs misc\.sysprof/);
    return;
  }
  await get(host, '/profile/start?engine=sysprof&mode=L');
  await until(async () => (await report(host)).cpu_seconds > 0.1);
  const {json} = await get(host, '/profile/stop');
  assert.ok(json.samples > 0);
  assert.equal(foldedCount((await get(host, '/profile/download?format=folded')).text), json.samples);
  assert.ok((await get(host, '/profile/download?format=sysprof')).text.includes('luaL_openlibs'));
});
