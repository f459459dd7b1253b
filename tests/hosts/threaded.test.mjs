// Several VMs in one process, each on a thread of its own.
import assert from 'node:assert/strict';
import {readdirSync, readFileSync} from 'node:fs';
import {test} from 'node:test';

import {ask, foldedCount, get, openConnection, report, runningScrapes, until} from '../http/client.mjs';
import {runThreaded} from './threaded.mjs';

const MANUAL = '/profile/download?format=folded';
const HISTORY = '/profile/history?format=folded';

/** The seconds in the stacks that match, at an interval of 1 ms. */
async function seconds(host, path, label, pattern) {
  const {text} = await get(host, label ? `${path}&label=${encodeURIComponent(label)}` : path);
  return foldedCount(text.split('\n').filter((stack) => pattern.test(stack)).join('\n')) / 1000;
}

function assertNear(found, truth, slack, what) {
  assert.ok(Math.abs(found - truth) <= slack, `${what}: ${found} s, and in truth ${truth} s`);
}

/** Has the threads work at once. Adds to `truth`, by tenant, what their own clocks have said. */
async function work(host, truth, orders) {
  for (const [thread, parse, render] of orders) host.send(`${thread} app.work('t${thread}', ${parse}, ${render})`);
  for (let i = 0; i < orders.length; i++) {
    const [tenant, parse, render] = (await host.line()).split(' ');
    truth[tenant] ??= {parse: 0, render: 0};
    truth[tenant].parse += Number(parse);
    truth[tenant].render += Number(render);
  }
}

test('four VMs get their true shares, although the first and others end in mid-profile', async (t) => {
  const host = runThreaded(t);
  const names = ['front', 'worker', 'worker#2', 'late'];
  await host.attach(0, 'front blocked');
  await host.serve(0);
  await host.attach(1, 'worker blocked');
  host.open(2, 'worker');
  host.send('2 attach');
  assert.equal(await host.line(), '0');
  await get(host, '/profile/history/start?interval=1');
  await get(host, '/profile/start?interval=1');
  const scrape = await openConnection(
    t, host, 'GET /debug/pprof/profile?seconds=600&interval=1 HTTP/1.1\r\nHost: localhost\r\n\r\n');
  const {id} = await until(async () => (await runningScrapes(host))[0]);
  await host.attach(3, 'late blocked');

  const truth = {};
  await work(host, truth, [[0, 0.1, 0.25], [1, 0.3, 0.05], [2, 0.05, 0.1], [3, 0.1, 0.1]]);
  await host.end(2, 'close', 'exit');
  await host.end(0, 'close', 'exit');
  await work(host, truth, [[1, 0.15, 0.1], [3, 0.05, 0.15]]);
  await host.end(1, 'exit');
  await work(host, truth, [[3, 0.05, 0.25]]);
  await get(host, '/profile/stop');

  const total = Object.values(truth).reduce((sum, {parse, render}) => sum + parse + render, 0);
  const slack = 0.02 * total;
  for (const path of [MANUAL, HISTORY, `${MANUAL}&id=${id}`]) {
    for (const [thread, name] of names.entries()) {
      const {parse, render} = truth[`t${thread}`];
      assertNear(await seconds(host, path, `thread:${name}`, /parse /), parse, slack, `${path}: parse on ${name}`);
      assertNear(await seconds(host, path, `thread:${name}`, /render /), render, slack, `${path}: render on ${name}`);
      assertNear(await seconds(host, path, `tenant:t${thread}`, /./), parse, slack, `${path}: tenant of ${name}`);
    }
  }
  const {cpu_seconds: cpu, samples, overruns, dropped, warnings, threads} = await report(host);
  assertNear(cpu, total, 2 * slack, 'cpu_seconds');
  const front = threads.find(({name}) => name === 'front');
  assertNear(front.cpu_seconds, truth.t0.parse + truth.t0.render, slack, 'the thread that ended first');
  assertNear((samples + overruns) / 1000, cpu, 2 * slack, 'all samples');
  assert.equal(foldedCount((await get(host, MANUAL)).text), samples + overruns);
  assert.deepEqual([dropped, warnings.filter((text) => /ended early|only the VM/.test(text))], [0, []]);

  await host.end(3, 'close', 'exit');
  await scrape.closed;
  await assert.rejects(ask(host, '/'), {code: 'ECONNREFUSED'});
  host.child.stdin.end();
  assert.deepEqual(await host.exited, [0, null]);
});

test('the wall clock charges each thread its own waits', async (t) => {
  const host = runThreaded(t);
  await host.attach(0, 'front');
  await host.attach(1, 'worker blocked');
  await host.serve(0);
  await get(host, '/profile/history/start?interval=1');
  await get(host, '/profile/start?interval=1&clock=wall');
  await host.on(1, 'app.nap(0.3)');
  await get(host, '/profile/stop');
  const {duration} = await report(host);
  const napped = await seconds(host, MANUAL, 'thread:worker', /nap .*\[blocked\]/);
  assert.ok(napped > 0.2 && napped < duration + 0.03, `${napped} s of ${duration} s`);
  assert.equal(await seconds(host, MANUAL, 'thread:front', /nap /), 0);
  assert.ok(await seconds(host, MANUAL, 'thread:front', /\[blocked\]/) > 0.2);
  assert.doesNotMatch((await get(host, HISTORY)).text, /\[blocked\]/);
});

test('what covers only the first VM says so, and passes to the next', async (t) => {
  const host = runThreaded(t);
  const caveat = /only the VM of thread 'front'/;
  await host.attach(1, 'worker blocked');
  host.open(0, 'front');
  await host.serve(0);
  for (const call of ['heap.start()', 'requests.start()', 'jit.start()', 'parked()']) {
    assert.match(await host.on(1, `ljprof.${call}`), /^nil\t.*only in the first Lua VM, that of thread 'front'/);
  }
  assert.match(await host.on(1, "ljprof.start({engine = 'jit.profile'})"), /^nil\tseveral VMs are attached/);
  for (const name of ['heap', 'requests', 'jit']) {
    assert.equal(await host.on(0, `ljprof.${name}.start()`), 'true');
    assert.match(await host.on(0, `table.concat(ljprof.${name}.report().warnings)`), caveat);
  }
  assert.match((await get(host, '/profile/stack')).text, caveat);
  assert.match((await get(host, '/profile/stack?format=json')).json.warnings[0], caveat);

  await host.end(0, 'exit');
  assert.match(await host.on(1, 'ljprof.heap.stop()'), /^nil\t.*the VM of thread 'front' has ended/);
  assert.equal(await host.on(1, 'ljprof.heap.start(), ljprof.jit.start()'), 'true\ttrue');
  host.send('1 app.spend("render", 100)');
  await until(async () => /render/.test((await get(host, '/profile/stack')).text));
});

test('a VM is sampled only if it attaches, and its thread gets its mask back', async (t) => {
  const host = runThreaded(t);
  host.open(0, 'front');
  await host.serve(0);
  assert.equal(await host.on(0, "ljprof.start({engine = 'jit.profile'})"), 'true');
  host.open(1, 'worker blocked');
  assert.match(await host.on(1, 'ljprof.start()'), /^nil\t.*another Lua VM.*attach/);
  assert.match(await host.on(1, 'ljprof.attach()'), /^nil\tengine 'jit.profile' is running/);
  assert.equal(await host.on(1, 'app.is_sigprof_blocked()'), 'true');
  assert.equal(await host.on(0, 'ljprof.stop(), ljprof.attach(), ljprof.start({interval = 1})'), 'true\ttrue\ttrue');
  await host.on(0, "app.spend('parse', 0.05)");
  await host.on(1, "app.spend('render', 0.05)");
  assert.match((await get(host, MANUAL)).text, /^(?![^]*render )[^]*parse /);
  assert.equal(await seconds(host, MANUAL, 'thread:front', /./), 0);

  assert.equal(await host.on(1, 'ljprof.attach(), ljprof.attach(), app.is_sigprof_blocked()'), 'true\ttrue\tfalse');
  host.send('1 close');
  host.load(1);
  assert.equal(await host.on(1, 'app.is_sigprof_blocked()'), 'true');
});

test('a VM whose thread has ended gives way to the next that attaches', async (t) => {
  const host = runThreaded(t);
  await host.attach(0, 'front');
  await host.serve(0);
  await get(host, '/profile/start?interval=1');
  const before = Number(await host.on(0, "app.spend('parse', 0.1)"));
  await host.end(0, 'exit');
  await host.attach(1, 'worker');
  const after = Number(await host.on(1, "app.spend('render', 0.2)"));
  assertNear((await report(host)).cpu_seconds, before + after, 0.04, 'cpu_seconds');
  assertNear(await seconds(host, MANUAL, null, /render /), after, 0.05, 'render');
});

test('a child forked by a further VM has that VM alone', async (t) => {
  const host = runThreaded(t);
  await host.attach(0, 'front');
  await host.attach(1, 'worker blocked');
  assert.equal(await host.on(0, 'ljprof.start({interval = 1})'), 'true');
  assert.equal(await host.on(1, 'app.fork(), ljprof.report().running'), '0\ttrue');
});

test('VMs that come and go leave no timer or descriptor', async (t) => {
  const host = runThreaded(t);
  await host.attach(0, 'front');
  host.open(1, 'worker blocked');
  await host.on(1, 'true');
  const descriptors = () => readdirSync(`/proc/${host.child.pid}/fd`).length;
  const before = descriptors();
  assert.equal(await host.on(0, "ljprof.start({interval = 0.2, clock = 'wall'})"), 'true');
  for (let i = 0; i < 20; i++) {
    assert.equal(await host.on(1, "ljprof.attach(), app.spend('parse', 0.005) > 0"), 'true\ttrue');
    host.send('1 close');
    host.load(1);
  }
  await host.on(1, 'true');
  assert.equal(readFileSync(`/proc/${host.child.pid}/timers`, 'utf8').match(/^ID:/gm).length, 1);
  assert.equal(await host.on(0, 'ljprof.stop(), ljprof.report().dropped'), 'true\t0');
  await until(() => descriptors() === before);
});
