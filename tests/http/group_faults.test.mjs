// A group whose members are stopped, whose files are removed, whose clock is set, or whose disk stalls.
import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync} from 'node:fs';
import {createServer} from 'node:net';
import {dirname, join} from 'node:path';
import {describe, test} from 'node:test';

import {faultyMachine} from '../chaos/faults.mjs';
import {ask, assertRefused, get, report, until} from './client.mjs';
import {OBEDIENT, runHost, scratchDirectory} from './host.mjs';

const pids = (hosts) => hosts.map(({child}) => child.pid).sort((a, b) => a - b);
const workers = async (host, options) => (await get(host, '/profile/workers', options)).json;
const answering = async (...args) => (await workers(...args)).filter(({error}) => !error).map(({pid}) => pid);
const leave = (host) => { host.child.stdin.end(); return host.exited; };
const work = (host, name) => host.evaluate(
  `(function() local function ${name}() local stop = os.clock() + 0.1 repeat until os.clock() > stop end ${name}() end)()`);
const names = async (host, path) =>
  [...new Set((await get(host, `/profile/${path}format=folded`)).text.match(/\b(first|second|third)(?= )/g))].sort();

async function stop({child}) {
  child.kill('SIGSTOP');
  await until(() => readdirSync(`/proc/${child.pid}/task`)
    .every((task) => /\) T /.test(readFileSync(`/proc/${child.pid}/task/${task}/stat`, 'utf8'))));
}

async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const {port} = server.address();
  await once(server.close(), 'close');
  return port;
}

function newGroup(t, options = 'port = 0') {
  const hosts = [];
  // Before the directory is removed, which living members would restore.
  t.after(() => Promise.all(hosts.map((host) => { host.child.kill('SIGKILL'); return host.exited; })));
  const {disk, env, setFaults} = faultyMachine(t);
  env.LD_PRELOAD = `${process.env.LD_PRELOAD ?? ''} ${process.env.LJPROF_BUILD}/lib/faults.so`;
  const directory = join(disk, 'group');
  async function add(before = '') {
    const serve = `print(assert(ljprof.serve({${options}, group = '${directory}'})).url)`;
    const host = runHost(t, `${before} ${serve} ${OBEDIENT}`, {env});
    hosts.push(host);
    return {...host, url: await host.line()};
  }
  return {directory, add, setFaults};
}

describe('a group under faults', {concurrency: 4}, () => {
  test('a stalled directory holds up neither the application nor its exit', async (t) => {
    const group = newGroup(t, `port = ${await freePort()}`);
    const leaving = await group.add('assert(ljprof.start())');
    group.setFaults({isStalled: 1});
    const late = await group.add();
    await work(leaving, 'first');
    assert.match(await leaving.evaluate('assert(ljprof.stop()) and ljprof.report().samples'), /^[1-9]/);
    assert.deepEqual(await leave(leaving), [0, null]);
    group.setFaults({isStalled: 0});
    assert.deepEqual(await until(() => answering(late).catch(() => false)), pids([late]));
  });

  test('a worker that is slow to name its frames still hands them over', async (t) => {
    const group = newGroup(t);
    const [slow, living] = [await group.add(), await group.add()];
    await get(living, '/profile/start?interval=2');
    const tasks = `/proc/${slow.child.pid}/task`;
    const read = (task, file) => existsSync(join(tasks, task)) ? readFileSync(join(tasks, task, file), 'utf8') : '';
    const worker = await until(() => readdirSync(tasks).find((task) => read(task, 'comm') === 'ljprof-worker\n'));
    const held = once(spawn(join(process.env.LJPROF_BUILD, 'bin/hold'), [worker, 0, 6500]), 'exit');
    await until(() => /\) t /.test(read(worker, 'stat')));
    await work(slow, 'first');
    await Promise.all([leave(slow), held]);
    assert.deepEqual(await names(living, 'download?'), ['first']);
  });

  test('newcomers pass a stopped member and a held lock, and agree on a port', async (t) => {
    const group = newGroup(t);
    mkdirSync(group.directory, 0o700);
    const locker = spawn('flock', ['--no-fork', join(group.directory, 'ids'), 'sh', '-c', 'echo && exec cat']);
    t.after(() => locker.kill());
    await once(locker.stdout, 'data');
    const founders = await Promise.all([1, 2, 3, 4].map(() => group.add()));
    const stopped = founders.sort((a, b) => a.child.pid - b.child.pid).splice(0, 3);
    await until(async () => (await answering(founders[0])).length === 4);
    await get(founders[0], '/profile/history/start');
    await Promise.all(stopped.map(stop));
    const fresh = await Promise.all([1, 2, 3].map(() => group.add()));
    assert.equal(new Set([...stopped, ...founders, ...fresh].map(({url}) => url)).size, 1);
    assert.deepEqual(await answering(fresh[0]), pids([...founders, ...fresh]));
    await until(async () => (await ask(fresh[0], `/profile/history?worker=${fresh[0].child.pid}`)).status === 200);
  });

  for (const signal of ['SIGCONT', 'SIGKILL']) {
    test(`the port of a stopped member is passed on after ${signal}`, async (t) => {
      const group = newGroup(t, signal === 'SIGCONT' ? 'port = 0' : `port = ${await freePort()}`);
      const holder = await group.add();
      await get(holder, '/profile/start?interval=3');
      await stop(holder);
      const fresh = await group.add();
      assert.equal(fresh.url, holder.url);
      holder.child.kill(signal);
      if (signal === 'SIGCONT') {
        await until(async () => await fresh.evaluate('ljprof.report().interval') === '3');
        await leave(holder);
      }
      await holder.exited;
      assert.deepEqual(await until(() => answering(fresh).catch(() => false)), pids([fresh]));
    });
  }

  test('whatever is removed comes back, and no answer lacks a worker meanwhile', async (t) => {
    const group = newGroup(t);
    const hosts = [await group.add(), await group.add()];
    const {json: {id}} = await get(hosts[0], '/profile/start');
    for (const path of [`${hosts[1].child.pid}.sock`, 'ids', '.', '..']) {
      rmSync(join(group.directory, path), {recursive: true, maxRetries: 5});
      assert.deepEqual(await answering(hosts[0]), pids(hosts));
      await until(() => existsSync(join(group.directory, 'ids')));
    }
    rmSync(group.directory, {recursive: true, maxRetries: 5});
    hosts.push(await group.add());
    assert.equal(hosts[2].url, hosts[0].url);
    await until(async () => (await report(hosts[0])).workers.length === 3);
    await get(hosts[0], '/profile/stop');
    assert.ok((await get(hosts[0], '/profile/start')).json.id > id);
  });

  test('answers name the stopped member and the files that a cleaner has taken', async (t) => {
    const group = newGroup(t);
    const [old, stopped, living] = [await group.add(), await group.add(), await group.add()];
    await get(living, '/profile/start');
    await get(living, '/profile/requests/start');
    await leave(old);
    await stop(stopped);
    rmSync(group.directory, {recursive: true, maxRetries: 5});
    const [{warnings}, metrics, {headers}] = await Promise.all(
      [report(living), get(living, '/metrics'), get(living, '/profile/requests')]);
    assert.match(headers['ljprof-warnings'], RegExp(`worker ${stopped.child.pid}: no socket`));
    assert.match(warnings[0], RegExp(`^worker ${stopped.child.pid}: no socket in the group's directory`));
    assert.match(warnings[1], /^what exited workers had left has been removed/);
    assert.match(metrics.text, RegExp(`^ljprof_worker_up{worker="${stopped.child.pid}"} 0$`, 'm'));
    stopped.child.kill('SIGCONT');
    assert.deepEqual(await answering(living), pids([stopped, living]));
    await leave(stopped);
    assert.match((await report(living)).warnings[0], /^what exited workers had left/);
  });

  test('a public socket that is removed comes back', async (t) => {
    const socketPath = join(scratchDirectory(t), 'public.sock');
    const group = newGroup(t, `socket = '${socketPath}'`);
    const hosts = await Promise.all([group.add(), group.add()]);
    const listed = () => answering({url: 'http://localhost'}, {socketPath}).catch(() => []);
    await until(async () => (await listed()).length === 2);
    rmSync(socketPath);
    await until(async () => (await listed()).length === 2);
    await leave(hosts[0]);
    await until(async () => (await listed()).length === 1);
  });

  test("a directory that others can write to is not taken in place of one's own", async (t) => {
    const group = newGroup(t);
    const host = await group.add();
    await stop(host);
    renameSync(group.directory, join(dirname(group.directory), 'moved'));
    await once(spawn('mkdir', ['-m', '777', group.directory]), 'exit');
    rmSync(join(dirname(group.directory), 'moved'), {recursive: true});
    host.child.kill('SIGCONT');
    assertRefused(await ask(host, '/profile/report'), 503, /others can write to/);
    assert.deepEqual(readdirSync(group.directory), []);
    rmSync(group.directory, {recursive: true});
    assert.deepEqual(await answering(host), pids([host]));
  });

  for (const stepSeconds of [7200, -7200]) {
    test(`a step of ${stepSeconds} s loses nothing, and ends nothing early`, async (t) => {
      const group = newGroup(t);
      const START = 'assert(ljprof.history.start({interval = 2})) assert(ljprof.start({interval = 2}))';
      const first = await group.add(START);
      await work(first, 'first');
      const second = await group.add(START);
      await work(second, 'second');
      await leave(first);
      group.setFaults({stepSeconds});
      const third = await group.add(START);
      await work(third, 'third');
      for (const path of ['download?', 'history?', 'history?from=-60&']) {
        assert.deepEqual(await names(third, path), ['first', 'second', 'third'], path);
      }
      assert.ok((await report(third)).duration < 60);

      await get(third, '/profile/stop');
      const {json: {id}} = await get(third, '/profile/start?seconds=600');
      await Promise.all([second, third].map(leave));
      group.setFaults({stepSeconds: 2 * stepSeconds});
      const last = await group.add();
      await work(last, 'first');
      const own = (await get(last, `/profile/report?worker=${last.child.pid}`)).json;
      assert.deepEqual([own.id, own.running], [id, true]);
      assert.deepEqual(await names(last, 'history?'), ['first', 'second', 'third']);
    });
  }

  test('workers with one pid do not hide each other', async (t) => {
    const group = newGroup(t);
    const hosts = [];
    for (const name of ['first', 'second', 'third']) {
      if (hosts.length > 0) await leave(hosts.at(-1));
      hosts.push(await group.add());
      for (const path of hosts.length === 1 ? ['history/start', 'start'] : []) await get(hosts[0], `/profile/${path}?interval=2`);
      await work(hosts.at(-1), name);
    }
    for (const kind of ['profiles', 'history']) {
      const directory = join(group.directory, 'departed', kind);
      for (const name of readdirSync(directory)) {
        const renamed = name.replace(RegExp(`-(${pids(hosts.slice(0, 2)).join('|')})-`), `-${hosts[2].child.pid}-`);
        assert.notEqual(renamed, name);
        renameSync(join(directory, name), join(directory, renamed));
      }
    }
    for (const path of ['download?', 'history?']) assert.deepEqual(await names(hosts[2], path), ['first', 'second', 'third']);
  });
});
