// Parked requests, the request clock and slow requests, on nginx with two workers.
import assert from 'node:assert/strict';
import {existsSync, writeFileSync} from 'node:fs';
import {Agent} from 'node:http';
import {test} from 'node:test';

import {foldedCount, get, until} from '../http/client.mjs';
import {pprof} from '../http/pprof.mjs';
import {underLoad} from './profiling.mjs';
import {CHURN, assertUnmixed, countIn, namesIn, stacks, startShop} from './shop.mjs';

const PARKED = '/profile/parked?';

const total = (lines) => foldedCount(lines.join('\n'));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const secondsIn = ({text}) => text.trim().split(' ').map(Number);

/** One connection, and so one worker. */
function oneConnection(t) {
  const agent = new Agent({keepAlive: true, maxSockets: 1});
  t.after(() => agent.destroy());
  return {agent};
}

const WAITS = `
  location /socket { access_by_lua_block { shop.within('socket', shop.ask, 'hold') } content_by_lua_block { } }
  location /nested { content_by_lua_block {
    for _ = 1, 9 do coroutine.wrap(shop.within)('idle_generator', coroutine.yield) end
    shop.within('outer', coroutine.wrap(function()
      shop.within('middle', coroutine.resume, coroutine.create(shop.within), 'inner', shop.ask, 'hold')
    end))
  } }
  location /threads { content_by_lua_block {
    ngx.thread.kill(ngx.thread.spawn(shop.within, 'killed', ngx.sleep, 600))
    ngx.thread.spawn(shop.within, 'ended', type, 1)
    shop.within('joiner', ngx.thread.wait, ngx.thread.spawn(shop.within, 'thread', shop.ask, 'hold'))
  } }
  location /parent { content_by_lua_block { shop.within('parent', ngx.location.capture, '/part?' .. ngx.var.args) } }
  location /part { content_by_lua_block { shop.within('part', shop.ask, 'hold') } }
  location /abandon { content_by_lua_block {
    ngx.thread.spawn(shop.within, 'abandoned', ngx.sleep, 600)
    ngx.timer.at(600, function() end)
    ngx.exit(200)
  } }
  location /timer { content_by_lua_block { ngx.timer.at(0, function() shop.within('timer', ngx.sleep, 600) end) } }
  location /stuck { content_by_lua_block {
    local prefix = ngx.config.prefix() .. '../'
    io.open(prefix .. 'stuck', 'w'):close()
    repeat shop.burn('stuck') until os.remove(prefix .. 'release')
  } }`;

async function parkedCounts(profiler, label) {
  const counts = {};
  for (const line of await stacks(profiler, label, PARKED)) {
    const shape = namesIn(line).join(' ');
    counts[shape] = (counts[shape] ?? 0) + total([line]);
  }
  return counts;
}

test('parked counts are exact, also while a VM is stuck', async (t) => {
  const {profiler, visit, held, release, errors} = await startShop(t, {locations: WAITS});
  await Promise.all([...Array(20).fill('/abandon'), '/timer'].map((path) => visit(path)));
  const visits = Object.entries({'/socket': 150, '/nested': 20, '/threads': 10, '/parent': 5})
    .flatMap(([path, count]) => Array.from({length: count}, () => visit(path)));
  await until(() => held.length === visits.length);
  const expected = {'socket': 150, 'part': 5, 'outer middle inner': 20, 'joiner': 10, 'thread': 10, 'parent': 5, 'timer': 1};
  // The last request may not have yielded yet.
  await until(async () => total(await stacks(profiler, '', PARKED)) >= 201);
  assert.deepEqual(await parkedCounts(profiler), expected);
  assert.deepEqual(await parkedCounts(profiler, 'phase:access'), {socket: 150});
  assert.deepEqual(await parkedCounts(profiler, 'phase:timer'), {timer: 1});

  const stuck = visit('/stuck');
  await until(() => existsSync(`${profiler.directory}/stuck`));
  assert.deepEqual(await parkedCounts(profiler), expected);
  writeFileSync(`${profiler.directory}/release`, '');
  await stuck;

  const {stdout} = await pprof(profiler, '-top', '-tagfocus=location=/nested', `${profiler.url}/debug/pprof/goroutine`);
  assert.match(stdout, /accounting for 20, .* of 201 total/);
  assert.match(stdout, /^ +0 .* 20 .*\bask\b/m);

  release();
  await Promise.all(visits);
  await until(async () => total(await stacks(profiler, '', PARKED)) <= 1);
  assert.deepEqual(await parkedCounts(profiler), {timer: 1});
  assert.equal(errors(), '');
});

const TIMED = `
  location /order { content_by_lua_block {
    shop.timed(function() shop.within('wait', shop.ask, 90) end, function() shop.burn('compute', 0.01) end)
  } }
  location /fan { content_by_lua_block { shop.timed(function()
    local function spawn() return ngx.thread.spawn(shop.within, 'thread', shop.ask, 60) end
    local threads = {spawn(), spawn(), spawn()}
    shop.burn('beside', 0.03)
    for _, thread in ipairs(threads) do ngx.thread.wait(thread) end
    local part = {'/part?' .. ngx.var.args}
    ngx.location.capture_multi({part, part})
  end) } }
  location /part { content_by_lua_block { shop.ask(20) shop.burn('part', 0.01) } }
  location /guarded { auth_request /guard; content_by_lua_block { ngx.print(ngx.var.waited, ' 0') } auth_request_set $waited $took; }
  location /guard { set $took ''; content_by_lua_block {
    local began = shop.now()
    ngx.sleep(0.1)
    ngx.var.took = shop.now() - began
  } }
  location /timer { content_by_lua_block { ngx.timer.at(0, function() shop.within('timer', ngx.sleep, 600) end) } }`;

test('the request clock', async (t) => {
  const {profiler, visit, errors} = await startShop(t, {locations: TIMED});
  const INTERVAL_MS = 2;
  await visit('/timer');

  /** Gives the profile, and the application's own seconds for each step. */
  async function measure(path, count) {
    const connection = oneConnection(t);
    await visit(path, connection);
    await get(profiler, `/profile/start?clock=request&interval=${INTERVAL_MS}`);
    const answers = [];
    let client = 0;
    for (let i = 0; i < count; i++) {
      const began = performance.now();
      answers.push(secondsIn(await visit(path, connection)));
      client += (performance.now() - began) / 1000;
    }
    await get(profiler, '/profile/stop');
    const lines = await stacks(profiler);
    const steps = answers[0].map((_, step) => sum(answers.map((seconds) => seconds[step])));
    const preempted = steps.pop();
    const seconds = total(lines) * INTERVAL_MS / 1000;
    t.diagnostic(`${path}: ${seconds} s, against ${sum(steps).toFixed(3)} inside (${preempted.toFixed(3)} preempted) and ${client.toFixed(3)} at the client`);
    // The client also waits for its own turn on a processor, and the profile can only estimate nginx's.
    assert.ok(seconds >= 0.95 * (sum(steps) - preempted) && seconds <= 1.05 * sum(steps), `${seconds} s of ${sum(steps)}`);
    assert.equal(countIn(lines, 'timer'), 0);
    return {lines, steps, preempted};
  }

  await t.test('splits waiting from computing', async () => {
    const {lines, steps, preempted} = await measure('/order', 30);
    const share = 100 * countIn(lines.filter((line) => /\bask .*\[parked\] \d+$/.test(line)), 'wait') / total(lines);
    const [waiting, computing] = steps.map((seconds) => 100 * seconds / sum(steps));
    const computed = 100 * countIn(lines, 'compute') / total(lines);
    t.diagnostic(`${share.toFixed(1)}:${computed.toFixed(1)}, against ${waiting.toFixed(1)}:${computing.toFixed(1)}`);
    const unsure = 100 * preempted / sum(steps);
    assert.ok(share >= waiting - 3 && share <= waiting + unsure + 3, `${share}`);
    assert.ok(computed >= computing - unsure - 3 && computed <= computing + 3, `${computed}`);
  });
  await t.test('counts a request with light threads and subrequests once', async () => {
    const {lines} = await measure('/fan', 20);
    assert.ok(['thread', 'beside', 'part'].every((name) => countIn(lines, name) > 0));
  });
  await t.test('counts a subrequest whose parent runs no Lua', () => measure('/guarded', 10));
  assert.equal(errors(), '');
});

const SLOW = `
  location /item { content_by_lua_block {
    shop.timed(function() if ngx.var.arg_rare then shop.within('guilty', shop.ask, 400) end end)
  } }
  location /hung { content_by_lua_block { shop.within('hung', shop.ask, 'hold') } }
  location /victim { content_by_lua_block {
    package.loaded.has_victim = true
    repeat shop.within('victim', ngx.sleep, 0.005) until not package.loaded.has_victim
  } }
  location /hog { content_by_lua_block {
    if not package.loaded.has_victim then return end
    shop.burn('hog', 0.4)
    package.loaded.has_victim = false
    ngx.print('done')
  } }`;

test('slow requests', async (t) => {
  const {profiler, visit, held, release, errors} = await startShop(t, {locations: SLOW});
  const INTERVAL_S = 0.01;
  await get(profiler, '/profile/requests/start?slower_than=300');
  const listed = async (location) => (await get(profiler, '/profile/requests')).json.filter(({labels}) => labels.location === location);
  const only = (location, isRunning) => until(async () => {
    const requests = await listed(location);
    assert.ok(requests.length <= 1, JSON.stringify(requests));
    return requests[0]?.running === isRunning && requests[0];
  });
  const stacksOf = async ({downloads}) => (await get(profiler, downloads.folded)).text.trim().split('\n')
    .sort((a, b) => total([b]) - total([a]));

  await t.test('one in a thousand is listed', async () => {
    const connection = oneConnection(t);
    const answers = await Promise.all(Array.from({length: 1000}, (_, i) => visit(i === 600 ? '/item?rare=1' : '/item', connection)));
    const [seconds] = secondsIn(answers[600]);
    const request = await only('/item', false);
    t.diagnostic(`${request.duration} s, against ${seconds.toFixed(3)}`);
    assert.ok(Math.abs(request.duration - seconds) <= 2 * INTERVAL_S, `${request.duration} s of ${seconds}`);
    assert.deepEqual(namesIn((await stacksOf(request))[0]), ['guilty']);
  });

  await t.test('so is one that has not ended', async () => {
    const hung = visit('/hung');
    await until(() => held.length === 1);
    const request = await only('/hung', true);
    assert.deepEqual(namesIn((await stacksOf(request))[0]), ['hung']);
    release();
    await hung;
    assert.equal((await only('/hung', false)).id, request.id);
  });

  await t.test('a request that holds the thread shows in its victim', async () => {
    const victim = visit('/victim');
    // Until a connection lands on the victim's worker.
    await until(async () => (await visit('/hog')).text === 'done');
    await victim;
    assert.deepEqual(namesIn((await stacksOf(await only('/hog', false)))[0]), ['hog']);
    const lines = await stacksOf(await only('/victim', false));
    assert.ok(lines.some((line) => namesIn(line).join() === 'victim,hog'), lines.join('\n'));
  });
  assert.equal(errors(), '');
});

test('no stack is mixed while requests come and go', async (t) => {
  const {profiler, load, errors} = await startShop(t, {locations: CHURN});
  await get(profiler, '/profile/start?clock=request&interval=1');
  await underLoad(() => load(1, {path: '/left', flags: ['-c8']}), () => underLoad(
    () => load(1, {path: '/right', flags: ['-c8', '-H', 'Connection: close']}),
    () => until(async () => total(await stacks(profiler, '', PARKED)) > 0 && total(await stacks(profiler)) > 20000)));
  await get(profiler, '/profile/stop');
  assert.ok((await assertUnmixed(profiler)).has('parked entry wrapped'));
  assert.equal(errors(), '');
});
