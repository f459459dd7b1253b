// The source of a chunk without a name comes out nowhere, unless serve() was given `source`.
import assert from 'node:assert/strict';
import {existsSync, readdirSync, readFileSync, statSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {gunzipSync} from 'node:zlib';

import {get, report, until, untilSampled} from './client.mjs';
import {isTarantool, runHost, startHost} from './host.mjs';

const SECRET = /hunter/, HASHED = /\[string [0-9a-f]{8}\]/;

/**
 * It parks, holds memory, is compiled in part, and calls through a key. `pause` lets Tarantool take our calls, until a
 * file named `spin` appears.
 */
const CHUNK = `
local yield, spins = ${isTarantool ? "require('fiber').yield" : 'os.clock'}, false
local function pause() spins = spins or os.remove('spin') if not spins then yield() end end
local run = assert(loadstring([[local password, pause = 'hunter2', ...
  local ballast = ('b'):rep(1e5)
  local function wait() coroutine.yield() end
  local parked = coroutine.wrap(function() ljprof.with_labels({kind = 'parked'}, wait) end)
  parked()
  local by_key = {hunter3 = function()
    for i = 1, 1e3 do local _ = function() return i, ballast end end
    for _ = 1, 1e5 do end
  end}
  while true do by_key.hunter3() pause() end]]))
run(pause)`;

const plain = (bytes) => (bytes[0] === 0x1f ? gunzipSync(bytes) : bytes).toString('latin1');

function assertHashed(text, what) {
  assert.doesNotMatch(text, SECRET, what);
  assert.match(text, HASHED, what);
}

test('no route gives it, nor any file', async (t) => {
  const host = await startHost(t, `
    assert(ljprof.history.start({dir = 'history'})) assert(ljprof.start({interval = 1, path = 'stream.bin'}))
    assert(ljprof.heap.start({every = 4096})) assert(ljprof.jit.start()) assert(ljprof.jitdump.start({dir = '.'}))
    assert(ljprof.on_crash({signals = {'SIGQUIT'}})) ${CHUNK}`);
  await untilSampled(host, 50);
  await until(async () => (await get(host, '/profile/jit')).json.sites.length > 0);
  const {json: {downloads}} = await get(host, '/profile/stop');
  for (const path of [
    ...Object.values(downloads), '/profile/history', '/profile/jit', '/profile/heap?view=allocated',
    '/profile/heap?view=retained', '/profile/diagnosis?seconds=0.5', ...isTarantool ? [] : ['/profile/parked'],
  ]) assertHashed(plain((await get(host, path)).bytes), path);
  for (const path of ['/profile/stack', '/profile/stack?format=json']) {
    assertHashed(await until(async () => /^[^]*\[string[^]*$/.exec((await get(host, path)).text)?.[0]), path);
  }
  assert.match((await get(host, downloads.folded)).text, /;main chunk from app\.lua:7 \(\[string \w+\]:0\);/);
  await get(host, '/profile/history/stop');
  const list = (path) => readdirSync(join(host.directory, path)).map((name) => join(host.directory, path, name));
  await until(() => list('history').some((path) => path.endsWith('.gz')));
  const files = [...list('.'), ...list('history')].filter((path) => /\.(bin|dump|gz)$/.test(path) && statSync(path).isFile());
  assert.ok(files.length >= 3);
  for (const path of files) assertHashed(plain(readFileSync(path)), path);
  // A signal that lands in Tarantool's scheduler finds no Lua stack to print.
  const spin = join(host.directory, 'spin');
  writeFileSync(spin, '');
  await until(() => !existsSync(spin));
  host.child.kill('SIGQUIT');
  await until(() => HASHED.test(host.errors()));
  assert.doesNotMatch(host.errors(), SECRET);
});

test('each engine has the same hash for it', async (t) => {
  const hashes = new Set();
  const hasSysprof = await runHost(t, "print(rawget(_G, 'misc') and misc.sysprof and 'yes') os.exit(0)").line() === 'yes';
  for (const engine of ['async', 'jit.profile', ...hasSysprof ? ['sysprof'] : []]) {
    const host = await startHost(t, `assert(ljprof.start({engine = '${engine}', interval = 1})) ${CHUNK}`);
    await until(async () => (await report(host)).cpu_seconds > 0.2);
    await get(host, '/profile/stop');
    assertHashed(plain((await get(host, '/profile/download?format=sysprof')).bytes), engine);
    const {text} = await get(host, '/profile/download?format=folded');
    assertHashed(text, engine);
    hashes.add(HASHED.exec(text)[0]);
  }
  assert.equal(hashes.size, 1);
});

test('the option source shows it, for as long as that server runs', async (t) => {
  const host = runHost(t, `
    assert(ljprof.start({interval = 1}))
    loadstring('local hunter2 = 1 repeat for _ = 1, 1e6 do end until ljprof.report().samples > 5')()
    local function show() print((assert(ljprof.dump({format = 'folded'})):gsub('\\n', ' '))) end
    local server = assert(ljprof.serve({port = 0, source = true}))
    show() server:close() show() os.exit(0)`);
  assert.match(await host.line(), /\[string "local hunter2 = 1 /);
  assertHashed(await host.line());
});
