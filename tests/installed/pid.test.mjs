// --pid on a process that has not loaded ljprof: what it shows, and that the process is none the worse.
import assert from 'node:assert/strict';
import {copyFileSync, renameSync, writeFileSync} from 'node:fs';
import {basename, join} from 'node:path';
import {test} from 'node:test';

import {ask as request, get, until} from '../http/client.mjs';
import {isTarantool} from '../http/host.mjs';
import {PREFIX, assertFails, succeeded} from './command.mjs';
import {ENDLESS, HOST, ask, countOf, openDirectory, record, said, stackOf, startRecording, startTarget} from './outside.mjs';

const burn = (name) => `local function ${name}() local began = os.clock()
  repeat for _ = 1, 1e5 do end until os.clock() > began + 0.2 end`;

/** Tarantool 3 has a timer, which ends waits and outlives an exec. */
const NO_ALARM = `ffi.cdef('unsigned alarm(unsigned);') ffi.C.alarm(0)`;

test('stack, top and view name a compiled endless loop', async (t) => {
  const target = await startTarget(t, `${NO_ALARM} ${ENDLESS}`);
  await until(async () => /spin [^]*outer /.test(await stackOf(target)));
  const {threads} = JSON.parse(await stackOf(target, '--json'));
  assert.deepEqual(threads.map(({tid}) => String(tid)), [target.pid]);
  const [first] = JSON.parse(await succeeded(ask(target, 'top', '-d', '0.5', '-i', '1', '--json'))).rows;
  assert.deepEqual([first.name, first.line, first.self, first.compiled], ['spin', 2, 100, 100]);

  const view = ask(target, 'view');
  t.after(() => view.child.kill('SIGKILL'));
  await said(view, 'stdout', /\n/);
  const server = {url: new URL(view.output.stdout).origin};
  await until(async () => /outer .*;spin /.test((await request(server, '/profile/history?format=folded')).text));
  assert.match((await get(server, '/profile/stack')).text, /spin /);
  assert.match((await request(server, '/profile/heap/start')).json.error, /needs ljprof inside process/);
  await assertFails(ask(target, 'top', '--clock', 'request'), 1, /needs ljprof inside process/);
});

test('the wall clock and --parked show where it waits', async (t) => {
  const target = await startTarget(t, `
    local function nap() (_TARANTOOL and require('fiber').sleep or coroutine.yield)(1000) end
    kept = {}
    for i = 1, 3 do
      if _TARANTOOL then require('fiber').create(nap) else kept[i] = coroutine.wrap(nap) kept[i]() end
    end
    local function listen() print('ready') io.read() end
    listen()`);
  await until(async () => /listen /.test(await stackOf(target)));
  const folded = await succeeded(record(target, '-d', '0.4', '--clock', 'wall'));
  assert.ok(countOf(folded, /listen /) > 0, folded);
  assert.equal(countOf(folded, /listen /), countOf(folded, /./), folded);
  assert.equal(countOf(await succeeded(record(target, '--parked')), /nap /), 3);
});

test('--threads shows the threads that run no Lua', {skip: !isTarantool}, async (t) => {
  const target = await startTarget(t, "box.cfg({log = 'log'}) print('ready') require('fiber').sleep(1000)");
  const {rows} = JSON.parse(await succeeded(ask(target, 'top', '-d', '0.4', '--threads', '--clock', 'wall', '--by', 'thread', '--json')));
  const stacks = await stackOf(target, '--threads');
  for (const name of ['iproto', 'wal']) {
    assert.ok(rows.some((row) => row.name === name), name);
    assert.match(stacks, new RegExp(`\\(${name}\\)\\n(.+\\n)*.*epoll_wait`));
  }
});

test('a profile follows an exec, and ends with the process', async (t) => {
  const directory = openDirectory(t);
  writeFileSync(join(directory, 'next.lua'), `${burn('after')} after() after() after() os.exit(7)`);
  const target = await startTarget(t, `${burn('before')}
    ffi.cdef('int execl(const char *, const char *, ...);')
    ${NO_ALARM} print('ready') io.read() before()
    ffi.C.execl('${HOST}', '${HOST}', 'next.lua', nil)`, {directory});
  const recording = await startRecording(t, target);
  target.child.stdin.write('\n');
  const folded = await succeeded(recording);
  assert.ok(countOf(folded, /before /) > 0 && countOf(folded, /after /) > 0, folded);
  assert.match(recording.output.stderr, /has ended/);
  assert.equal((await target.ended).status, 7);
});

test('every signal arrives, and no wait fails', async (t) => {
  const target = await startTarget(t, `
    local signalled = ffi.load('${process.env.LJPROF_BUILD}/lib/signalled.so')
    ffi.cdef('long signalled_count_lost(int ms), signalled_count_failed_waits(int ms);')
    ${NO_ALARM} print('ready') io.read()
    print(signalled.signalled_count_lost(700), signalled.signalled_count_failed_waits(700)) os.exit(0)`);
  const recording = await startRecording(t, target);
  target.child.stdin.write('\n');
  assert.equal(await succeeded(target), 'ready\n0LL\t0LL\n');
  assert.ok(countOf(await succeeded(recording), /signalled_count_lost/) > 0);
});

test('Ctrl-Z does not suspend the command, which may be holding a thread', async (t) => {
  const target = await startTarget(t, ENDLESS);
  const recording = await startRecording(t, target);
  recording.child.kill('SIGTSTP');
  target.child.kill('SIGKILL');
  await until(() => recording.child.exitCode !== null);
});

test('a binary that has been replaced is still read', async (t) => {
  const directory = openDirectory(t);
  const program = join(directory, basename(HOST));
  copyFileSync(HOST, program);
  const target = await startTarget(t, ENDLESS, {directory, words: [program]});
  copyFileSync('/bin/true', `${program}.new`);
  renameSync(`${program}.new`, program);
  assert.match(await stackOf(target), /outer [^]*lua_pcall/);
});

test('a process that profiles itself can be read too', async (t) => {
  const target = await startTarget(t, `assert(require('ljprof').start({interval = 1})) ${ENDLESS}`,
    {env: {LUA_PATH: `${PREFIX}/share/lua/5.1/?.lua`, LUA_CPATH: `${PREFIX}/lib/lua/5.1/?.so`}});
  assert.ok(countOf(await succeeded(record(target, '-d', '0.4', '-i', '1')), /outer .*;spin /) > 0);
  assert.equal(target.child.signalCode, null);
});
