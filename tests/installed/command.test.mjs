// ljprof run, record and top, on this host.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {existsSync, readFileSync, readdirSync, rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {get, until} from '../http/client.mjs';
import {BUSY, isTarantool, scratchDirectory, startHost} from '../http/host.mjs';
import {pprof} from '../http/pprof.mjs';
import {CHECKOUT, PREFIX, assertFails, command, launch, succeeded} from './command.mjs';

// Reads the CPU clock seldom, as check.burn() does.
const WORK = 'local function work() local t = os.clock() repeat for _ = 1, 5e7 do end until os.clock() > t + 0.1 end work()\n';

test('help, and misuse', async (t) => {
  const directory = scratchDirectory(t);
  assert.match(await succeeded(command(directory, ['--help'])),
    /run .*\n.*record .*\n.*top .*\n.*stack .*\n.*diff .*\n.*convert .*\n.*view /);
  assert.match(await succeeded(command(directory, ['record', '-h'])), /-d, --duration SECONDS/);
  assert.match(await succeeded(command(directory, ['--version'])), /^ljprof \d/);
  for (const [args, cause] of [
    [[], /command is missing/], [['fly'], /no command 'fly'/], [['top'], /usage: ljprof top/],
    [['top', '--colour', 'x'], /no option '--colour'/], [['record', '-d', 'long', 'a:1'], /--duration is 'long'/],
    [['run', '-o', 'out.png', 'a.lua'], /must end in one of/], [['record', 'file.txt'], /is no address/],
  ]) await assertFails(command(directory, args), 2, cause);
  await assertFails(command(directory, ['run', 'absent.lua']), 1, /absent.lua/);
  await assertFails(command(directory, ['run', '-o', 'nowhere/out.txt', 'a.lua']), 1, /directory is missing/);
});

test('jit takes the slow loop of the docs to a compiled one', async (t) => {
  const directory = scratchDirectory(t);
  const [[, slow], [, mended]] = readFileSync(join(CHECKOUT, 'docs/compiler.md'), 'utf8').matchAll(/```lua\n(.*?)```/gs);
  async function reportOn(source, ...flags) {
    writeFileSync(join(directory, 'score.lua'), source);
    await succeeded(command(directory, ['run', '--jit', '-i', '1', 'score.lua']));
    return succeeded(command(directory, ['jit', ...flags, 'profile.pb.gz']));
  }
  assert.match(await reportOn(slow),
    /^.*\n\n +[\d.]+% {2}blacklisted in score \(score.lua:3\)\n +NYI: bytecode FNEW at score.lua:4\n +Line 4 creates/);
  const healthy = JSON.parse(await reportOn(mended.replace('1e5', '3e6'), '--json'));
  assert.deepEqual([healthy.enabled, healthy.sites], [true, []]);
  assert.equal(JSON.parse(await reportOn(`jit.off() ${slow}`, '--json')).enabled, false);
  await assertFails(command(directory, ['jit', join(CHECKOUT, 'tests/fixtures/saved/0.1-cpu.pb.gz')]), 1, /run --jit/);
  await assertFails(command(directory, ['run', '--jit', '--heap', 'live', 'score.lua']), 2, /excludes --jit/);

  const host = await startHost(t, `while true do ${slow} end`);
  await assertFails(command(directory, ['jit', host.url]), 1, /jit is not running/);
  await get(host, '/profile/jit/start');
  for (const flags of [['-d', '0.5', '-i', '1'], []]) {
    const {sites} = JSON.parse(await succeeded(command(directory, ['jit', '--json', ...flags, host.url])));
    assert.deepEqual([sites[0].function, sites[0].line, sites[0].share > 10], ['score', 3, true]);
  }
});

test("run keeps the script's arguments, output and status, and saves however it ends", async (t) => {
  const directory = scratchDirectory(t);
  const saved = join(directory, 'out.txt');
  function run(source, ...args) {
    rmSync(saved, {force: true});
    writeFileSync(join(directory, 'app.lua'), WORK + source);
    return command(directory, ['run', '-o', 'out.txt', '-i', '4', 'app.lua', ...args]);
  }
  const assertSaved = () => assert.match(readFileSync(saved, 'utf8'), /;main chunk \(app.lua:0\);work \(app.lua:1\)/);

  assert.equal(await succeeded(run('print(arg[0], #arg, ...)', '-o', 'a b', '')), 'app.lua\t3\t-o\ta b\t\n');
  assertSaved();
  assert.doesNotMatch(readFileSync(saved, 'utf8'), /cli/);
  await assertFails(run(`error('planted')`), 1, /app.lua:2: planted/);
  assertSaved();
  await assertFails(run(`require('ffi').cdef('int chdir(const char *);') require('ffi').C.chdir('/') os.exit(7)`), 7, /saved/);
  assertSaved();

  // Tarantool takes signals in its event loop; luajit in a hook, which this compiled loop never runs.
  const endless = isTarantool ? `require('fiber').sleep(600)` : 'while true do end';
  for (const signal of ['SIGINT', 'SIGTERM']) {
    const running = run(`print('ready') io.stdout:flush() ${endless}`);
    t.after(() => running.child.kill('SIGKILL'));
    await until(() => running.output.stdout);
    running.child.kill(signal);
    const ended = await running.ended;
    if (!isTarantool && ended.status !== 1) assert.equal(ended.signal, signal);
    assertSaved();
  }
});

test('run saves everything, whatever signals the script handles or reports', {skip: isTarantool}, async (t) => {
  const directory = scratchDirectory(t);
  const prelude = `local ffi = require('ffi') ffi.cdef('int raise(int); int usleep(int); void *signal(int, void *); int getpid();')
    local function nap(ms) for _ = 1, ms do ffi.C.usleep(1000) end end
    local function is_saved() return os.remove('out.txt') end
    `;
  async function run(source) {
    rmSync(join(directory, 'out.txt'), {force: true});
    writeFileSync(join(directory, 'app.lua'), `${prelude}${source}\n${WORK} ffi.C.raise(15) nap(20000)`);
    const running = command(directory, ['run', '-o', 'out.txt', '-i', '4', 'app.lua']);
    assert.equal((await running.ended).signal, 'SIGTERM');
    assert.match(readFileSync(join(directory, 'out.txt'), 'utf8'), /;work \(app.lua/);
    return running.output.stderr;
  }
  const said = await run(`assert(require('ljprof').on_crash({signals = {'SIGTERM'}}))`);
  assert.equal(said.match(/stack at SIGTERM/g).length, 1);
  // It survives a SIGHUP, and puts SIGTERM back to its default.
  await run(`ffi.C.signal(1, ffi.C.getpid) ffi.C.signal(15, nil)
    repeat ffi.C.raise(1) nap(50) until is_saved()`);
});

test('run samples the heap, or the wall clock', async (t) => {
  const directory = scratchDirectory(t);
  writeFileSync(join(directory, 'app.lua'), `local function fill() return (('x'):rep(2^22)) end
    rawset(_G, 'kept', fill()) io.popen('sleep 0.3'):read('*a')`);
  await succeeded(command(directory, ['run', '--heap', 'allocated', 'app.lua']));
  assert.match(await succeeded(command(directory, ['top', 'profile.pb.gz'])), /MiB allocated[^]* fill /);
  await succeeded(command(directory, ['run', '--clock=wall', 'app.lua']));
  assert.match(await succeeded(command(directory, ['top', '-n1', 'profile.pb.gz'])), /of wall time.*\n.*\n.*\[blocked\]\n$/);
});

test('record merges servers on http, https and a Unix socket', async (t) => {
  const directory = scratchDirectory(t);
  const [cert, key, socket] = ['cert.pem', 'key.pem', 'app.sock'].map((name) => join(directory, name));
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes',
    '-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1', '-out', cert, '-keyout', key], {stdio: 'pipe'});
  const hosts = await Promise.all([`port = 0`, `port = 0, tls = {cert = '${cert}', key = '${key}'}`, `socket = '${socket}'`]
    .map((options, i) => startHost(t, BUSY.replaceAll('spin', `spin${i}`), `{${options}, token = 'secret'}`)));
  const urls = hosts.map(({url}) => url);
  const env = {LJPROF_TOKEN: 'secret'};

  await assertFails(command(directory, ['record', '-d1', urls[0]]), 1, /401.*LJPROF_TOKEN/);
  await assertFails(command(directory, ['record', '-d1', urls[1]], env), 1, /certificate/);
  assert.ok(!existsSync(join(directory, 'profile.pb.gz')));
  await assertFails(command(directory, ['record', '-d1', '--cacert', cert, ...urls], env), 0, /recording 3 servers[^]*saved/);
  const {stdout} = await pprof({directory}, '-top', 'profile.pb.gz');
  for (const name of ['spin0', 'spin1', 'spin2']) assert.ok(stdout.includes(name), stdout);
  assert.doesNotMatch((await pprof({directory}, '-top', '-tagfocus', 'server=unix', 'profile.pb.gz')).stdout, /spin0/);

  await assertFails(command(directory, ['record', '-d0.5', '-o', 'part.txt', urls[0], 'unix:gone.sock'], env), 1, /gone.sock/);
  assert.match(readFileSync(join(directory, 'part.txt'), 'utf8'), /spin0/);
});

test('top reads a server, now or in its history', async (t) => {
  const host = await startHost(t, `ljprof.history.start() ljprof.label('route', 'a') ${BUSY}`);
  const top = (...args) => succeeded(command(host.directory, ['top', ...args]));
  assert.match(await top('-d', '0.5', `127.0.0.1:${host.port}`), /function\n.* +\d+\.\d% +spin \(app.lua:2\)\n/);
  assert.match(await top('--from', '-0.5', '--label', 'route:a', host.url), /function\n.*spin /);
  assert.match(await top('--from', '-1h', '--to', 'now', host.url), /function\n.*spin /);
  assert.match(await top('-d', '200ms', '-i', '.5', host.url), /function\n.*spin /);
  // A time of day is the user's, whatever the server's zone is.
  const inTokyo = (ms) => new Date(Date.now() + ms).toLocaleTimeString('en-GB', {timeZone: 'Asia/Tokyo'});
  const window = (from, to) => command(host.directory, ['top', '--from', inTokyo(from), '--to', inTokyo(to), host.url], {TZ: 'JST-9'});
  assert.match(await succeeded(window(-600e3, 600e3)), /function\n.*spin /);
  await assertFails(window(-1200e3, -600e3), 1, /aged out/);
  await assertFails(command(host.directory, ['top', '--from', '25:00', host.url]), 2, /'25:00', but must be a time such as/);
  await get(host, '/profile/start');
  assert.match(await top(`${host.url}/profile/download`), /of CPU time/);
  await assertFails(command(host.directory, ['top', '--heap', 'live', host.url]), 1, /heap is not running/);
});

test('- is standard output for run and record, and makes no file', async (t) => {
  const host = await startHost(t, BUSY);
  const directory = scratchDirectory(t);
  writeFileSync(join(directory, 'app.lua'), `print('from the script') ${WORK}`);
  const shell = (line) => launch(directory, 'sh', ['-c', line], {LJPROF_LUA: process.env.LJPROF_HOST, PATH: `${PREFIX}/bin:${process.env.PATH}`});
  const piped = shell('ljprof run -i 1ms -o - app.lua | ljprof top --lines -');
  assert.match(await succeeded(piped), /line\n.* work \(app.lua:1\)\n/);
  assert.match(piped.output.stderr, /from the script/);
  assert.match(await succeeded(shell(`ljprof record -d .3 -o - ${host.url} | gunzip | ljprof top -`)), /function\n.*spin /);
  assert.match(await succeeded(command(directory, ['record', '-d.3', '-o-', '-f', 'folded', host.url])), /;spin .* \d+\n/);
  assert.deepEqual(readdirSync(directory), ['app.lua']);
});
