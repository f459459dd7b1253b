// The history and other files under a wall clock that steps, and a disk that fills or stalls.
import assert from 'node:assert/strict';
import {cpSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {describe, test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {faultyMachine} from '../chaos/faults.mjs';
import {foldedCount, get, until} from '../http/client.mjs';
import {OBEDIENT, runHost} from '../http/host.mjs';
import {CHECKOUT, command, launch, succeeded} from './command.mjs';

const DAY = 86400;

const APPLICATION = `local ffi = require('ffi')
  ffi.cdef('int usleep(unsigned); int fork(void); int waitpid(int, int *, int); void _exit(int);')
  function early() ffi.C.usleep(3e5) end
  function late() ffi.C.usleep(3e5) end
  function compile() assert(loadstring('for _ = 1, 1000 do end'))() end
  function fork()
    local child = ffi.C.fork()
    if child == 0 then ffi.C._exit(0) end
    return ffi.C.waitpid(child, nil, 0) == child
  end
  print(assert(ljprof.serve({port = 0})).url) ${OBEDIENT}`;

function setUp(t) {
  const machine = faultyMachine(t);
  const history = join(machine.disk, 'history');
  const names = () => readdirSync(history).sort();
  const segments = () => names().filter((name) => name.endsWith('.pb.gz'));

  async function start(options = '', script = APPLICATION) {
    const host = runHost(t, script, {env: {...machine.env, LD_PRELOAD: machine.env.LD_PRELOAD.split(' ')[1]}});
    host.url = await host.line();
    host.folded = async (query = '') => (await get(host, `/profile/history?format=folded&${query}`)).text;
    host.stop = async () => {
      await host.evaluate('ljprof.history.stop()');
      const count = Number(await host.evaluate('ljprof.history.report().samples + ljprof.history.report().overruns'));
      // An exit waits only 3 s for the last segment, which a busy machine may take to find names.
      await host.folded();
      host.child.stdin.end();
      await host.exited;
      return count;
    };
    const started = await host.evaluate(`ljprof.history.start({dir = '${history}', clock = 'wall', ${options}})`);
    assert.equal(started, 'true');
    return host;
  }

  async function read(...options) {
    const {status, stdout, stderr} = await command(machine.disk, ['convert', ...options, history, '-']).ended;
    assert.equal(status, 0, stderr);
    return {text: stdout, count: foldedCount(stdout), warnings: stderr};
  }

  /** Renames the segments as if they had been written two days ago, all within the same two hours. */
  function age() {
    const first = Number(segments()[0].split('-')[1]);
    const earlier = (ms) => Number(ms) - first + Date.now() - Date.now() % 7200000 - 2000 * DAY;
    for (const name of segments()) {
      const [version, from, to, ...rest] = name.split('-');
      renameSync(join(history, name), join(history, [version, earlier(from), earlier(to), ...rest].join('-')));
    }
  }
  return {...machine, history, names, segments, start, read, age};
}

const countOf = (text, name) => foldedCount(text.split('\n').filter((line) => line.includes(`;${name} `)).join('\n'));

async function timed(act) {
  const began = performance.now();
  const result = await act();
  return {result, seconds: (performance.now() - began) / 1000};
}

// They mostly wait for the next segment, so they share the time.
describe('faults', {concurrency: 5}, () => {
  test('steps of the clock lose nothing, count nothing twice, and leave the last second where it is', async (t) => {
    const {start, segments, setFaults, read} = setUp(t);
    const before = await start();
    await before.evaluate('late()');
    const earlier = await before.stop();
    const host = await start('max_bytes = 1e7');
    await host.evaluate('early()');
    await until(() => segments().length > 1);
    const expected = countOf(await host.folded(), 'early');
    assert.ok(expected > 0);
    for (const stepSeconds of [30, -3, -3600, 30 * DAY]) {
      setFaults({stepSeconds});
      assert.equal(countOf(await host.folded(), 'early'), expected, `at ${stepSeconds}`);
      const recent = await host.folded('from=-1s');
      assert.equal(countOf(recent, 'early') + countOf(recent, 'late'), 0);
      assert.ok(foldedCount(recent) > 50 && foldedCount(recent) < 150, `${foldedCount(recent)} at ${stepSeconds}`);
      const times = (await get(host, '/profile/memory/history')).json.map(({time}) => time - stepSeconds);
      assert.ok(times.at(-1) < Date.now() / 1000 + 0.01 && times.at(-1) > Date.now() / 1000 - 20);
    }
    // Two rounds of pruning a month ahead, and then segments before all that are there.
    const written = segments().at(-1);
    await until(() => segments().filter((name) => name > written).length >= 2);
    setFaults({stepSeconds: -7});
    const count = await host.stop();
    assert.deepEqual(await read().then((all) => [all.count, all.warnings]), [earlier + count, '']);
  });

  test('a run follows the one before it, though the clock went back between them', async (t) => {
    const {start, setFaults, read} = setUp(t);
    const before = await start();
    await before.evaluate('early()');
    const earlier = await before.stop();
    setFaults({stepSeconds: -3600});
    const host = await start();
    await sleep(1500);
    assert.equal(countOf(await host.folded('from=-1s'), 'early'), 0);
    assert.ok(countOf(await host.folded('from=-1m'), 'early') > 0);
    await host.evaluate('ljprof.history.stop()');
    setFaults({stepSeconds: 0});
    assert.ok(foldedCount(await host.folded('from=-1m')) > earlier, 'a stopped history follows the clock too');
    assert.equal(earlier + await host.stop(), (await read()).count);
  });

  test('slow requests of one process never share an id, and Lua prints it whole', async (t) => {
    const host = await setUp(t).start();
    const ids = new Set();
    for (let run = 0; run < 2; run++) {
      await host.evaluate("ljprof.requests.start({slower_than = 50}), ljprof.with_labels({route = 'a'}, early)");
      const id = await until(async () => (await host.evaluate('(ljprof.requests.list()[1] or {}).id')).match(/^\d+$/));
      assert.equal((await get(host, '/profile/requests')).json[0].id, Number(id));
      ids.add(Number(id));
      await host.evaluate('ljprof.requests.stop()');
    }
    assert.equal(ids.size, 2);
  });

  test('what a full disk refused is written later, and is a gap until then', async (t) => {
    const {start, names, segments, setFaults, read} = setUp(t);
    const host = await start();
    await until(() => segments().length > 0);
    setFaults({isFull: 1});
    await host.evaluate('early()');
    await until(() => names().some((name) => name.startsWith('.lost')));
    assert.match((await read()).warnings, /has a gap from/);
    assert.equal((await get(host, '/profile/history')).headers['ljprof-warnings'].includes('gap'), false);
    await host.evaluate('ljprof.history.stop()');
    await sleep(200);
    setFaults({isFull: 0});
    const count = await host.stop();
    assert.deepEqual(await read().then((all) => [all.count, all.warnings]), [count, '']);
  });

  test('what a full disk refused is written even if another history has begun', async (t) => {
    const {start, history, names, setFaults, read} = setUp(t);
    const host = await start();
    setFaults({isFull: 1});
    await host.evaluate('early(), ljprof.history.stop()');
    await until(() => names().some((name) => name.startsWith('.lost')));
    const earlier = countOf(await host.folded(), 'early');
    assert.equal(await host.evaluate(`ljprof.history.start({dir = '${history}', clock = 'wall'})`), 'true');
    // Until the disk has refused the new one too.
    await until(() => names().filter((name) => name.startsWith('.lost')).length > 1);
    setFaults({isFull: 0});
    await host.stop();
    assert.ok(earlier > 0);
    assert.deepEqual(await read().then((all) => [countOf(all.text, 'early'), all.warnings]), [earlier, '']);
  });

  test('a missing or damaged segment is told of, also after a merge, but the time between runs is not', async (t) => {
    const {start, history, segments, read, age} = setUp(t);
    const first = await start();
    await until(() => segments().length >= 3);
    await first.stop();
    age();
    const [a, b, c] = segments().map((name) => join(history, name));
    const host = await start();
    assert.equal((await read()).warnings, '');
    const bytes = readFileSync(a);
    rmSync(a);
    assert.match((await read()).warnings, /has a gap/);
    writeFileSync(a, bytes);
    rmSync(b);
    writeFileSync(c, readFileSync(c).subarray(0, -20));
    await until(() => segments().filter((name) => name.endsWith('-3.pb.gz')).length === 2 && !existsSync(c));
    for (const told of [(await read()).warnings, (await get(host, '/profile/history')).headers['ljprof-warnings']]) {
      assert.match(told, /has a gap/);
      assert.match(told, /damaged segment/);
    }
    assert.match((await get(host, '/profile/memory/history')).headers['ljprof-warnings'], /has a gap/);
    assert.equal((await read('--from', '-1h')).warnings, '');
  });

  test('a history that was stopped for a while has no gap, and each sample once', async (t) => {
    const {start, read} = setUp(t);
    const host = await start();
    for (const pauseMs of [1500, 0, 0, 30]) {
      await host.evaluate('early()');
      await get(host, '/profile/history/stop');
      await sleep(pauseMs);
      await get(host, '/profile/history/start');
    }
    await host.evaluate('early(), ljprof.history.stop()');
    const served = foldedCount(await host.folded());
    const count = await host.stop();
    assert.deepEqual(await read().then((all) => [all.count, served, all.warnings]), [count, count, '']);
  });

  test('a damaged list of slow requests is told of', async (t) => {
    const {disk, history} = setUp(t);
    cpSync(join(CHECKOUT, 'tests/fixtures/saved/0.2-history'), history, {recursive: true});
    writeFileSync(join(history, 'requests', readdirSync(join(history, 'requests'))[0]), '');
    assert.match((await command(disk, ['requests', history]).ended).stderr, /warning: a segment is left out/);
  });

  test('a directory of 0.2 is continued, and merged only once the new file is on the disk', async (t) => {
    const {disk, history, read, age} = setUp(t);
    cpSync(join(CHECKOUT, 'tests/fixtures/saved/0.2-history'), history, {recursive: true});
    rmSync(join(history, 'requests'), {recursive: true});
    age();
    const {count} = await read();
    writeFileSync(join(disk, 'app.lua'), `assert(require('ljprof').history.start({dir = 'history', clock = 'wall'})) io.read()`);
    const {LUA_PATH, LUA_CPATH, LJPROF_HOST} = process.env;
    const traced = launch(disk, 'strace', ['-fqqyo', 'calls', '--seccomp-bpf', '-e', 'trace=/^(rename|unlink|fsync)',
      LJPROF_HOST, 'app.lua'], {LUA_PATH, LUA_CPATH});
    t.after(() => traced.child.stdin.end());
    await until(() => !readdirSync(history).some((name) => name.endsWith('c3a09ed7-0.pb.gz')));
    traced.child.stdin.end();
    await succeeded(traced);
    assert.match(readFileSync(join(disk, 'calls'), 'utf8').split('unlink')[0],
      /fsync\(.*c3a09ed7-\d\.pb\.gz.*tmp[^]*rename.*c3a09ed7[^]*fsync\(\d+<.*history>/);
    assert.deepEqual(await read('--worker', '26164').then((all) => [all.count, all.warnings]), [count, '']);
  });

  test('on a stalled disk, queries give what the memory has, another directory works, and the exit takes 3 s', async (t) => {
    const {start, setFaults, disk} = setUp(t);
    const host = await start();
    await host.evaluate(`ljprof.requests.start(), ljprof.start({path = '${disk}/out.bin'}), early()`);
    await host.folded();
    setFaults({isStalled: 1});
    for (const route of ['history?format=folded', 'memory/history', 'requests', 'requests/download']) {
      assert.match((await get(host, `/profile/${route}`)).headers['ljprof-warnings'], /does not answer/, route);
    }
    assert.ok(countOf(await host.folded(), 'early') > 0);
    assert.equal(await host.evaluate('fork()'), 'true');
    await get(host, '/profile/history/stop');
    assert.ok((await timed(() => get(host, '/profile/history/start'))).seconds < 1);
    assert.equal(await host.evaluate("ljprof.history.stop(), ljprof.history.start({dir = 'sound'})"), 'true\ttrue');
    await until(() => readdirSync(join(host.directory, 'sound')).length > 0);
    host.child.stdin.end();
    const {result, seconds} = await timed(() => host.exited);
    assert.deepEqual(result, [0, null]);
    assert.ok(seconds < 4.5, `${seconds} s`);
  });

  test("a group passes on its members' warnings of a stalled disk", async (t) => {
    const {start, setFaults} = setUp(t);
    const host = await start('', APPLICATION.replace('port = 0', "port = 0, group = 'group'"));
    setFaults({isStalled: 1});
    for (const route of ['history', 'memory/history']) {
      assert.match((await get(host, `/profile/${route}`)).headers['ljprof-warnings'], /does not answer/, route);
    }
  });

  test('a history starts on a stalled disk, and is written once the disk answers', async (t) => {
    const {start, setFaults, segments, history, read} = setUp(t);
    setFaults({isStalled: 1});
    const host = await start();
    assert.match(await host.evaluate('ljprof.history.report().warnings[1], early()'), /does not answer/);
    setFaults({isStalled: 0});
    await until(() => existsSync(history) && segments().length > 0);
    assert.equal(await host.stop(), (await read()).count);
  });

  test('a stalled path, dump and jitdump fail in time, cost no other file, and go on afterwards', async (t) => {
    const {start, setFaults, disk} = setUp(t);
    const host = await start();
    await host.evaluate(`ljprof.start({path = '${disk}/out.bin', clock = 'wall'}), ljprof.jitdump.start({dir = '${disk}'})`);
    const dump = join(disk, `jit-${host.child.pid}.dump`);
    const {length} = readFileSync(dump);
    setFaults({isStalled: 1});
    await host.evaluate('compile(), compile(), early()');
    for (const call of ['stop()', 'jitdump.stop()', `dump({path = '${disk}/out.folded'})`, `start({path = '${disk}/new.bin'})`]) {
      assert.match(await host.evaluate(`ljprof.${call}`), /^nil\t.*the disk does not answer/, call);
    }
    assert.equal(await host.evaluate("ljprof.dump({path = 'a.folded'}), ljprof.start({path = 'b.bin'}), ljprof.stop()"),
      'true\ttrue\ttrue');
    setFaults({isStalled: 0});
    await until(async () => (await command(disk, ['convert', 'out.bin', '-']).ended).stdout.includes('early'));
    await until(() => readFileSync(dump).length > length);
    await until(() => !readdirSync(disk).some((name) => /^new|^out\.folded/.test(name)));
  });
});
