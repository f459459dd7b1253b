// The host's own samplers over HTTP, which takes a hop onto the VM's thread.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {ask, assertRefused, foldedCount, get, until, untilSampled} from './client.mjs';
import {BUSY, OBEDIENT, isTarantool, startHost} from './host.mjs';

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

/** A host that is blocked in a read, with its history on jit.profile. */
async function startIdle(t) {
  const host = await startHost(t, `local ffi = require('ffi') ffi.cdef('int sighold(int);') ffi.C.sighold(14)
    assert(ljprof.start({engine = 'jit.profile'}) and ljprof.history.start() and ljprof.stop() and ljprof.jit.start())
    print('ready') ${OBEDIENT}`);
  await host.line();
  return host;
}

test('a profile beside the history changes its timer without the VM', async (t) => {
  const host = await startIdle(t);
  const period = `(function() local ffi = require('ffi') ffi.cdef('int getitimer(int, long *);')
    local timer = ffi.new('long[4]') ffi.C.getitimer(2, timer) return tonumber(timer[1]) end)()`;
  await get(host, '/profile/start?interval=1');
  assert.equal(await host.evaluate(period), '1000');
  await get(host, '/profile/stop');
  assert.equal(await host.evaluate(period), '10000');
  assert.equal(await host.evaluate("require('check').burn(0.2) and ljprof.history.report().samples > 5"), 'true');
});

test('while a request waits for the VM, upkeep and other requests go on', async (t) => {
  const host = await startIdle(t);
  const retry = ask(host, '/profile/jit/retry?file=a.lua&line=1');
  for (let i = 0; i < 5; i++) await get(host, '/debug/pprof/profile?seconds=0.05&interval=1');
  assertRefused(await retry, 503, /idle, blocked or in a compiled loop/);
  assert.equal(await host.evaluate('ljprof.history.stop()'), 'true');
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
  assertRefused(await ask(host, '/profile/start?engine=sysprof&mode=L'), 400, /can crash the host/);
  const guarded = await startHost(t, `jit.off() ${BUSY}`, "{port = 0, token = 'secret'}");
  const call = (path) => get(guarded, path, {headers: {Authorization: 'Bearer secret'}});
  await call('/profile/start?engine=sysprof&mode=L');
  await until(async () => (await call('/profile/report')).json.cpu_seconds > 0.1);
  const {json} = await call('/profile/stop');
  assert.ok(json.samples > 0);
  assert.equal(foldedCount((await call('/profile/download?format=folded')).text), json.samples);
  assert.ok((await call('/profile/download?format=sysprof')).text.includes('luaL_openlibs'));
});
