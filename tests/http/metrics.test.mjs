// /metrics. tests/hosts has the tests with Prometheus's own programs.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {readdirSync, readFileSync} from 'node:fs';
import {connect} from 'node:net';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, get, until} from './client.mjs';
import {isTarantool, OBEDIENT, scratchDirectory, startHost} from './host.mjs';
import {assertNear, scraper, threadSeconds} from './metrics.mjs';

const APPLICATION = `
  local ffi = require('ffi')
  ffi.cdef('struct moment { long s, ns; }; int clock_gettime(int, struct moment *); int usleep(int), raise(int), fork(), wait(int *);')
  rawset(_G, 'C', ffi.C)
  local THREAD_CLOCK, now = 3, ffi.new('struct moment')
  local function clock() C.clock_gettime(THREAD_CLOCK, now) return tonumber(now.s) + tonumber(now.ns) / 1e9 end
  rawset(_G, 'burn', function(seconds)
    local x, stop = 0, clock() + seconds
    while clock() < stop do for i = 1, 1e5 do x = x + i / 7 end end
  end)
  -- In short steps, since a timer of Tarantool 3's cuts a sleep short.
  rawset(_G, 'block', function(ms) while ms > 0 do ms = ms - (C.usleep(2000) == 0 and 2 or 0) end end)
  ${OBEDIENT}`;

const run = (host, code) => host.evaluate(`(function() ${code} end)()`);

test('CPU time counts once while anything samples, and the thread counts always', async (t) => {
  const host = await startHost(t, APPLICATION);
  const scrape = scraper(host);
  assert.equal((await get(host, '/metrics')).headers['content-type'], 'text/plain; version=0.0.4; charset=utf-8');
  assertRefused(await ask(host, '/metrics?name=x'), 400, /unknown option 'name'/);
  let sampled = 0;
  for (const [change, isSampling] of [
    ['', 0], ['ljprof.history.start({interval = 10})', 1], ['ljprof.start({interval = 4})', 1], ['ljprof.history.stop()', 1],
    ['ljprof.stop()', 0], ['for _ = 1, 20 do ljprof.start() ljprof.stop() end ljprof.start({mode = "D"})', 1],
  ]) {
    await run(host, `${change} burn(0.2)`);
    const read = await scrape();
    assertNear(read('cpu_seconds_total') - sampled, 0.2 * isSampling, 0.05);
    sampled = read('cpu_seconds_total');
    assert.equal(read('sampling', 'cpu'), isSampling);
    assertNear(read('thread_cpu_seconds_total'), threadSeconds(host.child.pid), 0.01);
  }
  assert.ok((await scrape())('cpu_seconds_total', '"TRACE"') > sampled / 2);
});

test('our own CPU time is that of all other threads, also of those that have ended', {skip: isTarantool}, async (t) => {
  const host = await startHost(t, APPLICATION);
  const {pid} = host.child;
  const scrape = scraper(host);
  await run(host, 'ljprof.start({interval = 1}) burn(0.1) ljprof.stop() ljprof.dump()');
  await until(async () => await scrape() && readdirSync(`/proc/${pid}/task`).length === 2);
  const own = (await scrape())('own_cpu_seconds_total');
  assertNear(own, Number(await host.evaluate('os.clock()')) - threadSeconds(pid), 0.002 + own / 10);
});

test('blocked time, slow requests, aborts and flushes add up over restarts', async (t) => {
  const host = await startHost(t, APPLICATION);
  const scrape = scraper(host);
  for (const round of [1, 2]) {
    const before = await scrape();
    const elapsed = Date.now();
    await run(host, `assert(ljprof.requests.start({slower_than = 50, keep = 1}))
      for _ = 1, 2 do ljprof.with_labels({route = 'slow'}, function() burn(0.08) block(100) end) end`);
    const during = await scrape();
    await run(host, 'ljprof.requests.stop()');
    assert.equal(during('slow_requests_total'), 2 * round);
    const blocked = during('blocked_seconds_total') - before('blocked_seconds_total');
    assert.ok(blocked > 0.15 && blocked < (Date.now() - elapsed) / 1000 - 0.1, `${blocked}`);
    assert.deepEqual(['waits', 'requests', 'jit'].map((source) => during('sampling', source)), [1, 1, 0]);

    const aborts = await run(host, `local aborts = 0
      local function count(event) aborts = aborts + (event == 'abort' and 1 or 0) end
      jit.off() assert(ljprof.jit.start()) jit.attach(count, 'trace') jit.on()
      for _ = 1, 1500 do loadstring('for i = 1, 2000 do local _ = function() return i end end')() end
      jit.flush() jit.off() jit.attach(count) ljprof.jit.stop() jit.on()
      return aborts`);
    const after = await scrape();
    assert.ok(aborts > 1000, aborts);
    assert.equal(after('jit_aborts_total') - before('jit_aborts_total'), Number(aborts));
    assert.equal(after('jit_flushes_total', '"call"'), round);
  }
});

test('a dropped sample counts once, in however many profiles', async (t) => {
  const host = await startHost(t, APPLICATION);
  const dropped = await run(host, `jit.off()
    local SIGPROF = 27
    local function deep(depth) if depth > 0 then deep(depth - 1) else for _ = 1, 3000 do C.raise(SIGPROF) end end end
    ljprof.history.start({interval = 1e6}) ljprof.start({interval = 1e6})
    repeat deep(900) until ljprof.report().dropped > 0
    ljprof.stop() ljprof.history.stop() ljprof.dump()
    return ljprof.report().dropped .. ' ' .. ljprof.report().samples`);
  const read = await scraper(host)();
  assert.equal(`${read('samples_dropped_total')} ${read('samples_total')}`, dropped);
});

test('memory is measured while the VM is blocked and the worker is busy', async (t) => {
  const host = await startHost(t, APPLICATION);
  // Folded, this is more than a socket holds, so its export lasts for as long as the client does not read.
  await run(host, `jit.off()
    local steps, SIGPROF = {}, 27
    for i = 1, 8 do
      steps[i] = loadstring('local steps, sample = ... return function(n) if n == 0 then sample() else steps[math.random(8)](n - 1) end end',
        '@' .. ('directory/'):rep(15) .. i .. '.lua')(steps, function() C.raise(SIGPROF) end)
    end
    ljprof.start({interval = 1e6})
    for _ = 1, 2000 do steps[1](80) ljprof.report() end
    ljprof.stop()`);
  const download = connect(host.port, '127.0.0.1');
  t.after(() => download.destroy());
  download.write('GET /profile/download?format=folded HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await once(download, 'readable');
  const heap = await run(host, `collectgarbage('stop') rawset(_G, 'kept', ('x'):rep(2e7)) return collectgarbage('count') * 1024`);
  const read = await scraper(host)();
  assertNear(read('memory_bytes', 'lua_heap'), Number(heap), 1e5);
  assert.ok(read('memory_bytes', 'rss') > 2e7);
  // A job that had waited behind the download would have had it cut.
  let tail = '';
  for await (const bytes of download) {
    tail = (tail + bytes).slice(-7);
    if (tail === '\r\n0\r\n\r\n') return;
  }
  assert.fail('the download was cut');
});

test('the child of a fork counts from zero', {skip: isTarantool}, async (t) => {
  const host = await startHost(t, APPLICATION);
  await run(host, 'ljprof.history.start() ljprof.jit.start() burn(0.3) jit.flush()');
  const parent = await scraper(host)();
  const url = await run(host, 'if C.fork() ~= 0 then C.wait(nil) os.exit(0) end return ljprof.serve({port = 0}).url');
  const child = await scraper({url})();
  host.child.stdin.end();
  await host.exited;
  assert.deepEqual([parent('jit_flushes_total'), child('jit_flushes_total'), child('cpu_seconds_total')], [1, 0, 0]);
  assert.ok(parent('thread_cpu_seconds_total') > 0.3 && child('thread_cpu_seconds_total') < 0.1);
});

test('a group has series for each worker, and totals that outlast them', async (t) => {
  const options = `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`;
  const member = () => startHost(t, `ljprof.history.start({interval = 4}) ${APPLICATION}`, options);
  const [lasting, killed] = [await member(), await member()];
  const scrape = scraper(lasting);
  const labelOf = ({child}) => `worker="${child.pid}"`;
  await run(killed, 'burn(0.2)');
  const first = await scrape();
  assertNear(first('cpu_seconds_total', labelOf(killed)), 0.2, 0.03);
  assertNear(first('cpu_seconds_total', labelOf(lasting)), 0, 0.03);
  assertNear(first('group_cpu_seconds_total'), first('cpu_seconds_total'), 1e-6);
  assert.doesNotMatch((await get(lasting, `/metrics?worker=${killed.child.pid}`)).text, RegExp(`_group_|${labelOf(lasting)}`));
  killed.child.kill('SIGKILL');
  await killed.exited;

  // No scrape ever sees this one.
  const brief = await member();
  await run(brief, 'burn(0.3)');
  const used = threadSeconds(brief.child.pid);
  brief.child.stdin.end();
  await brief.exited;
  const second = await scrape();
  assert.equal(second('worker_up'), 1);
  assert.equal(second('cpu_seconds_total', labelOf(killed)), undefined);
  assertNear(second('group_cpu_seconds_total'), 0.5, 0.06);
  assertNear(second('group_thread_cpu_seconds_total') - first('group_thread_cpu_seconds_total'), used, 0.03);

  // To leave and come back adds nothing.
  await run(lasting, 'burn(0.2)');
  lasting.url = await run(lasting, `server:close() return ljprof.serve(${options}).url`);
  assertNear((await scrape())('group_cpu_seconds_total') - second('group_cpu_seconds_total'), 0.2, 0.03);
});

test('a worker that is stopped is marked as down, and stays in the totals', async (t) => {
  const options = `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`;
  const [awake, stopped] = [await startHost(t, OBEDIENT, options), await startHost(t, OBEDIENT, options)];
  const scrape = scraper(awake);
  await scrape();
  stopped.child.kill('SIGSTOP');
  await until(() => readdirSync(`/proc/${stopped.child.pid}/task`)
    .every((tid) => /\) T /.test(readFileSync(`/proc/${stopped.child.pid}/task/${tid}/stat`, 'utf8'))));
  const read = await scrape();
  assert.deepEqual([awake, stopped].map(({child}) => read('worker_up', `"${child.pid}"`)), [1, 0]);
  assert.equal(read('memory_bytes', `"${stopped.child.pid}"`), undefined);
  assert.ok(read('group_thread_cpu_seconds_total') > read('thread_cpu_seconds_total'));
});
