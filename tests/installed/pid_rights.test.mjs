// --pid across users, containers and custom hosts, and each of its refusals.
import assert from 'node:assert/strict';
import {execFileSync, spawnSync} from 'node:child_process';
import {existsSync, mkdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {until} from '../http/client.mjs';
import {CHECKOUT, assertFails, succeeded} from './command.mjs';
import {
  ENDLESS, HOST, IS_ROOT, NOBODY, ask, countOf, openDirectory, publicCommand, record, stackOf, start, startTarget,
} from './outside.mjs';

const NAMESPACES = {skip: spawnSync('unshare', ['-Urmpf', 'true']).status !== 0 && 'no user namespaces'};
const ROOT = {skip: !IS_ROOT && 'needs two users'};
const IDLE = "local function listen() print('ready') io.read() end listen()";
const UNDUMPABLE = `ffi.cdef('int prctl(int, long);') ffi.C.prctl(4, 0) ${IDLE}`;
const source = (name) => join(CHECKOUT, 'tests/installed', name);
const run = (program, ...args) => execFileSync(program, args, {encoding: 'utf8'}).trim();
const stackAs = (t, words, target) => start(t, target.directory, [...words, publicCommand(t), 'stack', '--pid', target.pid]);

function buildHost(directory, ...flags) {
  run('cc', '-s', '-o', join(directory, 'server'), run('pkg-config', '--cflags', 'luajit'), source('built_in_host.c'), ...flags);
  return join(directory, 'server');
}

test("the target's own user reads it", async (t) => {
  const target = await startTarget(t, ENDLESS, {words: [...NOBODY, HOST]});
  assert.match(await succeeded(stackAs(t, NOBODY, target)), /outer /);
});

test("a twin has the target's user and no privilege, and none runs a container's code", async (t) => {
  const directory = openDirectory(t);
  const [note, witness, program] = ['note', 'witness.so', 'luajit'].map((name) => join(directory, name));
  run('cc', '-shared', '-fPIC', `-DNOTE="${note}"`, '-o', witness, source('twin_witness.c'));
  run('mv', buildHost(directory, '-l:libluajit-5.1.a', '-lm', '-Wl,--no-as-needed', witness), program);
  const read = async (words) => {
    rmSync(note, {force: true});
    const target = await startTarget(t, IDLE, {directory, words: [...words, program], env: {IS_TARGET: '1'}});
    await until(async () => /listen /.test(await stackOf(target)));
  };
  for (const [words, user] of [[[], process.getuid()], ...IS_ROOT ? [[NOBODY, 65534]] : []]) {
    await read(words);
    const status = readFileSync(note, 'utf8');
    assert.match(status, new RegExp(`^Uid:(\\t${user}){4}$`, 'm'));
    assert.match(status, /^CapPrm:\t0+\nCapEff:\t0+$[^]*^NoNewPrivs:\t1$/m);
    if (IS_ROOT) assert.match(status, new RegExp(`^Gid:(\\t${user}){4}$[^]*^Groups:\\s*$`, 'm'));
  }
  for (const flags of NAMESPACES.skip ? [] : ['-Urm', ...IS_ROOT ? ['-n'] : []]) {
    await read(['unshare', flags]);
    assert.ok(!existsSync(note), flags);
  }
});

test('root reads no source for a target that could not read it itself', ROOT, async (t) => {
  for (const [mode, isNamed] of [[0o644, true], [0o600, false]]) {
    const directory = openDirectory(t);
    writeFileSync(join(directory, 'private.lua'), 'local function secret() end', {mode});
    const target = await startTarget(t, `loadstring("local f = {function() print('ready') io.read() end} f[1]()", '@private.lua')()`,
      {directory, words: [...NOBODY, HOST]});
    await until(async () => /private\.lua/.test(await stackOf(target)));
    assert.equal(/secret/.test(await succeeded(record(target, '-d', '0.2', '--clock', 'wall'))), isNamed);
  }
});

test('a stripped host with LuaJIT built in gets a known layout, and a shared one a twin', async (t) => {
  for (const flags of [['-l:libluajit-5.1.a', '-lm'], ['-lluajit-5.1']]) {
    const directory = openDirectory(t);
    const target = await startTarget(t, ENDLESS, {directory, words: [buildHost(directory, ...flags)]});
    const folded = await succeeded(record(target, '-d', '0.3', '-i', '1'));
    assert.ok(countOf(folded, /^_?_?start|^server/) > 0 && countOf(folded, /outer .*;spin /) > 0, folded);
  }
});

test('a host whose layout does not fit gets native stacks, and the reason', async (t) => {
  const directory = openDirectory(t);
  // A layout is accepted only if it leads to the table of loaded modules.
  const target = await startTarget(t, `debug.getregistry()._LOADED = nil ${ENDLESS}`,
    {directory, words: [buildHost(directory, '-l:libluajit-5.1.a', '-lm')]});
  const reason = /native only: .*server has LuaJIT built in.*none that we know/;
  assert.match(await stackOf(target), reason);
  const {stdout, stderr} = await record(target, '-d', '0.3', '-i', '1').ended;
  assert.match(stderr, reason);
  assert.ok(countOf(stdout, /./) > 0 && !stdout.includes('spin'), stdout);
});

test('a process with its own root and pids is named from its own files', NAMESPACES, async (t) => {
  const directory = openDirectory(t);
  mkdirSync(join(directory, 'root'));
  const enter = `mount -t tmpfs none root && cd root && mkdir usr srv && mount --rbind /usr usr && ln -s usr/lib usr/lib64 . &&
    cp ../app.lua srv/real.lua && ln -s /srv/real.lua srv/app.lua && cp ${HOST} srv/luajit && sleep 0.05 &&
    exec /usr/sbin/chroot . /srv/luajit /srv/app.lua`;
  const outer = await startTarget(t, ENDLESS, {directory, words: ['unshare', '-Urmpf', '--kill-child', 'sh', '-c', enter]});
  const pid = readFileSync(`/proc/${outer.pid}/task/${outer.pid}/children`, 'utf8').trim();
  assert.match(await stackOf({directory, pid}), /outer \/srv\/app\.lua[^]*lua_pcall/);
});

test('a refusal names its cause: no process, no VM, another tracer', async (t) => {
  const directory = openDirectory(t);
  await assertFails(ask({directory, pid: String(2 ** 22 + 1)}, 'stack'), 1, /there is no process/);
  const shell = await startTarget(t, '', {words: ['sh', '-c', 'echo ready; read line']});
  await assertFails(ask(shell, 'top'), 1, /has no LuaJIT VM.*--children/);
  await assertFails(ask(shell, 'top', '--children'), 1, /nor any of its descendants/);
  const traced = await startTarget(t, `ffi.cdef('long ptrace(int, long, long, long);') ffi.C.ptrace(0, 0, 0, 0) ${IDLE}`);
  await assertFails(ask(traced, 'top'), 1, new RegExp(`is traced by process ${process.pid}`));
});

test('a refusal names its cause: rights', async (t) => {
  const target = await startTarget(t, UNDUMPABLE, {words: [...NOBODY, HOST]});
  await assertFails(stackAs(t, NOBODY, target), 1, /only root .*use sudo/);
  if (!IS_ROOT) return;
  await assertFails(stackAs(t, NOBODY, await startTarget(t, IDLE)), 1, /belongs to user 0; run ljprof as that user/);
  await assertFails(stackAs(t, ['setpriv', '--bounding-set=-sys_ptrace'], target), 1, /SYS_PTRACE/);
});

test("a refusal names its cause: Yama's setting, in a mock", NAMESPACES, async (t) => {
  const target = await startTarget(t, UNDUMPABLE);
  for (const [scope, cause] of [[1, /Yama lets only root .*ptrace_scope to 0/], [3, /Yama forbids all tracing/]]) {
    const mock = `cd /proc/sys && mount -t tmpfs none kernel && mkdir kernel/yama && echo ${scope} > kernel/yama/ptrace_scope &&
      cd / && exec unshare --map-user=1000 "$@"`;
    await assertFails(stackAs(t, ['unshare', '-Urm', 'sh', '-c', mock, 'sh'], target), 1, cause);
  }
});
