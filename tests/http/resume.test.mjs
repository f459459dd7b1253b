// A start over HTTP goes on with the settings and the data that were there.
import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {foldedCount, get, until} from './client.mjs';
import {OBEDIENT, scratchDirectory, startHost} from './host.mjs';

// Each phase is a function of its own name that sleeps, and so has a known time on the wall clock.
const PHASES = `
local ffi = require('ffi') ffi.cdef('int usleep(unsigned);')
rawset(_G, 'phase', function(name)
  local run = loadstring('local C = ... local function ' .. name .. '() C.usleep(3e5) end ' .. name .. '()', '=phase')
  ljprof.with_labels({route = name}, run, ffi.C)
end)
${OBEDIENT}`;

async function restart(host, kind, options = '') {
  await get(host, `/profile/${kind}/stop`);
  return (await get(host, `/profile/${kind}/start?${options}`)).json;
}

/** The milliseconds that the history has of a phase. */
async function timeOf(host, name, query = '') {
  const path = `/profile/history?label=route:${name}&${query}`;
  const {json} = await get(host, `${path}&format=data`);
  return foldedCount((await get(host, `${path}&format=folded`)).text) * json.report.interval;
}

async function assertOnce(host, ...names) {
  for (const name of names) {
    const ms = await timeOf(host, name);
    assert.ok(ms > 200 && ms < 500, `${name} has ${ms} ms`);
  }
}

for (const dir of ['nil', "'history'"]) {
  test(`no start erases a history, whatever its options; dir = ${dir}`, async (t) => {
    const host = await startHost(t, PHASES);
    await host.evaluate(`assert(ljprof.history.start({clock = 'wall', interval = 5, dir = ${dir}})), phase('first')`);
    const resumed = await restart(host, 'history');
    assert.deepEqual([resumed.clock, resumed.interval], ['wall', 5]);
    await host.evaluate("phase('second')");
    assert.equal((await restart(host, 'history', 'interval=20')).clock, 'wall');
    await host.evaluate("phase('third')");
    assert.match((await restart(host, 'history', 'keep=1')).warnings.join(), /'keep' stays at/);
    await sleep(2200);
    await assertOnce(host, 'first', 'second', 'third');

    await restart(host, 'history', 'clock=cpu');
    assert.match((await get(host, '/profile/history')).headers['ljprof-warnings'], /left out|leaves out/);
    await restart(host, 'history', 'clock=wall');
    await assertOnce(host, 'first', 'second', 'third');
  });
}

test('segments go on being written', async (t) => {
  const host = await startHost(t, PHASES);
  const segments = () => readdirSync(join(host.directory, 'history')).filter((name) => name.endsWith('.pb.gz'));
  await host.evaluate("assert(ljprof.history.start({clock = 'wall', dir = 'history'})), phase('first')");
  await restart(host, 'history');
  await until(() => segments().length === 1);
  await host.evaluate("phase('second'), ljprof.history.stop()");
  await until(() => segments().length === 2);
});

test('a window says for how long the history was stopped', async (t) => {
  const host = await startHost(t);
  await get(host, '/profile/history/start');
  await get(host, '/profile/history/stop');
  await sleep(1100);
  await get(host, '/profile/history/start');
  assert.match((await get(host, '/profile/history')).headers['ljprof-warnings'], /was stopped for \d+\.\d s/);
  await sleep(300);
  assert.equal((await get(host, '/profile/history?from=-0.2')).headers['ljprof-warnings'], undefined);
});

test('in Lua the history resumes without options, and begins anew with any', async (t) => {
  const host = await startHost(t, PHASES);
  await host.evaluate("ljprof.history.start({clock = 'wall'}), phase('first'), ljprof.history.stop()");
  await host.evaluate('assert(ljprof.history.start())');
  await assertOnce(host, 'first');
  await host.evaluate("ljprof.history.stop(), assert(ljprof.history.start({clock = 'wall'}))");
  assert.equal(await timeOf(host, 'first'), 0);
});

test('slow requests keep their threshold and their list', async (t) => {
  const host = await startHost(t, PHASES);
  const listed = async () => (await get(host, '/profile/requests')).json.map(({labels}) => labels.route).sort();
  await host.evaluate("assert(ljprof.requests.start({slower_than = 50})), phase('first')");
  await restart(host, 'requests', 'slower_than=5000');
  await restart(host, 'requests');
  await host.evaluate("phase('second')");
  await restart(host, 'requests', 'slower_than=50');
  await host.evaluate("phase('third')");
  assert.deepEqual(await listed(), ['first', 'third']);
});

test('the heap keeps its gap and what was allocated, but not as live', async (t) => {
  const host = await startHost(t, `function _G.early() rawset(_G, 'kept', ('x'):rep(1e7)) end ${OBEDIENT}`);
  await host.evaluate('assert(ljprof.heap.start({every = 4096})), early()');
  const resumed = await restart(host, 'heap');
  assert.equal(resumed.every, 4096);
  assert.match(resumed.warnings.join(), /do not count as live/);
  await host.evaluate("rawset(_G, 'kept', nil) and collectgarbage()");
  const bytesOfEarly = async (view) => foldedCount(
    (await get(host, `/profile/heap?format=folded&view=${view}`)).text.replace(/^(?!.*early).*$/gm, ''));
  assert.ok(await bytesOfEarly('allocated') >= 1e7);
  assert.equal(await bytesOfEarly('live'), 0);
});

test("a worker's own start replaces the one that it has taken over from its group", async (t) => {
  const hosts = [];
  const options = `{port = 0, group = '${scratchDirectory(t)}/group'}`;
  hosts.push(await startHost(t, OBEDIENT, options));
  await get(hosts[0], '/profile/history/start');
  await get(hosts[0], '/profile/jit/start');
  hosts.push(await startHost(t, OBEDIENT, options));
  await until(async () => await hosts[1].evaluate('(ljprof.history.report() or {}).running') === 'true');
  assert.equal(await hosts[1].evaluate('ljprof.history.start({interval = 7}), ljprof.jit.start()'), 'true\ttrue');
  assert.equal(await hosts[1].evaluate('ljprof.history.report().interval'), '7');
  for (const {child, exited} of hosts) await (child.kill('SIGKILL'), exited);
});
