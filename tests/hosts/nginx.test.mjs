// nginx with the Lua module, under wrk.
import assert from 'node:assert/strict';
import {readdirSync, writeFileSync} from 'node:fs';
import {test} from 'node:test';

import {openPage, press, screenshot, sees} from '../browser/page.mjs';
import {foldedCount, get, openConnection, report, until} from '../http/client.mjs';
import {startNginx} from './nginx.mjs';
import {START, profileOnce, untilSeen, underLoad} from './profiling.mjs';

const HANDLER = /ngx_process_events_and_timers;.*;search_page\.render .*;edit_distance /;
// A reload closes kept-alive connections, which wrk would count as errors.
const GENTLE = {flags: ['-c8', '-s', 'pause.lua', '-H', 'Connection: close']};

const MASTERS = {
  'in the workers only': '',
  'in the master, which profiles its own start': `
    assert(require('ljprof').start({interval = 0.1})) require('search_page') assert(require('ljprof').stop())`,
};

for (const [where, initByLua] of Object.entries(MASTERS)) {
  test(`loaded ${where}: a profile goes on through a reload`, {timeout: 120000}, async (t) => {
    const nginx = await startNginx(t, {initByLua});
    const former = await nginx.workers();
    await underLoad(() => nginx.load(1, GENTLE), async () => {
      await profileOnce(nginx.profiler, 0.2);
      await get(nginx.profiler, START);
      await untilSeen(nginx.profiler, HANDLER);
      const request = await openConnection(t, nginx.site, 'GET /search?q=ketle HTTP/1.1\r\n');
      await get(nginx.site, '/search?q=ketle');
      nginx.child.kill('SIGHUP');
      await nginx.workers(former);
      request.socket.destroy();
      await until(async () => (await nginx.listWorkers()).length === 2);
      await untilSeen(nginx.profiler, HANDLER);
      await get(nginx.profiler, '/profile/stop');
    });
    await until(() => readdirSync(`/proc/${nginx.child.pid}/task`).length === 1);
    nginx.child.kill('SIGQUIT');
    assert.deepEqual(await nginx.exited, [0, null]);
    assert.equal(nginx.errors(), '');
  });
}

const CAUSES = `location /causes { content_by_lua_block {
  require('ljprof').history.stop()
  local causes = require('jit_causes')
  for _, cause in ipairs(causes.LIST) do
    local is_right, problem = pcall(causes.verify, cause)
    ngx.say(is_right and 'right' or cause.name .. ': ' .. problem)
  end
} }`;

test('in a worker, each reason for not compiling is found, and its advice works', async (t) => {
  const {site} = await startNginx(t, {workerCount: 1, locations: CAUSES});
  assert.match((await get(site, '/causes', {signal: AbortSignal.timeout(120000)})).text, /^(right\n){10,}$/);
});

const LABELLED = `location /mixed { content_by_lua_block {
  local function spin(n) local x = 0 for i = 1, n do x = x + i % 7 end end
  local function request(size)
    spin(size)
    ngx.sleep(0.001)
    coroutine.wrap(function() spin(size) end)()
    ngx.thread.wait(ngx.thread.spawn(function() ngx.sleep(0.001) spin(size) end))
    -- This abandons the coroutine with its labels.
    ngx.exit(204)
  end
  local turn = (package.loaded.turn or 0) + 1
  package.loaded.turn = turn
  if turn % 3 == 0 then
    local function unlabelled() spin(1e5) end
    unlabelled()
    return coroutine.wrap(unlabelled)()
  end
  require('ljprof').with_labels({route = turn % 3 == 1 and 'light' or 'heavy'}, request, turn % 3 == 1 and 3e4 or 9e4)
} }`;

test('requests with a cost of 1:3 read so by label, with their coroutines, and leak none', async (t) => {
  const {profiler, load} = await startNginx(t, {workerCount: 1, locations: LABELLED});
  await get(profiler, '/profile/start?interval=0.2');
  await underLoad(() => load(1, {path: '/mixed', flags: ['-c8']}), () => until(async () => (await report(profiler)).samples > 12000));
  await get(profiler, '/profile/stop');
  const spinning = async (route) => (await get(profiler, `/profile/download?format=folded&label=route:${route}`)).text
    .split('\n').filter((line) => /\(nginx\.conf:\d+\):2\)/.test(line)).join('\n');
  const [light, heavy, none] = await Promise.all(['light', 'heavy', ''].map(spinning));
  const share = 100 * foldedCount(light) / foldedCount(`${light}\n${heavy}`);
  t.diagnostic(`light: ${share.toFixed(1)}%`);
  assert.ok(Math.abs(share - 25) <= 3, `${share}`);
  const UNLABELLED = /\):14\);/;
  assert.doesNotMatch(light + heavy, UNLABELLED);
  assert.match(none, UNLABELLED);
  assert.deepEqual(none.split('\n').filter((line) => !UNLABELLED.test(line)), []);
});

const PLANTED = `location /plant { content_by_lua_block {
    local function planted_hot_spot() local x = 0 for i = 1, 2e6 do x = x + i % 7 end end
    ngx.timer.every(0.002, function() planted_hot_spot() end)
    ngx.say(ngx.worker.pid())
  } }
  location /long { content_by_lua_block {
    ngx.say('open') ngx.flush()
    repeat ngx.sleep(0.05) until os.remove(ngx.config.prefix() .. '../release')
  } }`;

test('16 workers behind one port', {timeout: 240000}, async (t) => {
  const nginx = await startNginx(t, {workerCount: 16, locations: PLANTED});
  const {profiler} = nginx;
  const former = await nginx.workers();
  const hot = Number((await get(nginx.site, '/plant')).text);

  await underLoad(() => nginx.load(1, GENTLE), async () => {
    await get(profiler, '/profile/start?interval=2');
    await until(async () => (await report(profiler)).workers.every(({samples}) => samples > 0));
    const {json: merged} = await get(profiler, '/profile/stop');
    const each = await Promise.all(former.map(async (pid) => (await get(profiler, `/profile/report?worker=${pid}`)).json));
    const sum = (count) => each.reduce((total, one) => total + count(one), 0);
    assert.equal(merged.samples, sum(({samples}) => samples));
    assert.equal(merged.vmstate.TRACE, sum(({vmstate}) => vmstate.TRACE));
    assert.equal(foldedCount((await get(profiler, merged.downloads.folded)).text), sum((one) => one.samples + one.overruns));
  });

  const {page, problems} = await openPage(t, profiler.url);
  await sees(page, '#process', '16 workers');
  await sees(page, '#values button:first-child', `${hot}`);
  await screenshot(page, 'workers');
  await page.locator('#values button').first().click();
  await sees(page, '#hottest', 'planted_hot_spot');
  await page.locator('#values button').last().click();
  assert.doesNotMatch(await page.locator('#results').innerText(), /planted_hot_spot/);
  await press(page, 'Current stack');
  await sees(page, '#stack pre', `worker ${hot}`);
  assert.deepEqual(problems, []);
  await page.close();

  await get(profiler, '/profile/start');
  process.kill(hot, 'SIGKILL');
  await nginx.workers([hot]);
  assert.match((await report(profiler)).warnings.join(), new RegExp(`worker ${hot}: ended`));
  const living = await nginx.listWorkers();

  const long = await openConnection(t, nginx.site, 'GET /long HTTP/1.1\r\nHost: test\r\n\r\n');
  await new Promise((resolve) => long.socket.once('data', resolve));
  await underLoad(() => nginx.load(1, GENTLE), async () => {
    nginx.child.kill('SIGHUP');
    const fresh = await nginx.workers(living);
    await until(async () => (await nginx.listWorkers()).length === 17);
    await get(profiler, '/debug/pprof/profile?seconds=0.2');
    writeFileSync(`${profiler.directory}/release`, '');
    await until(async () => (await nginx.listWorkers()).length === 16);
    assert.deepEqual((await get(profiler, '/profile/stop')).json.workers.filter(({exited}) => !exited).map(({pid}) => pid), fresh);
    await get(profiler, '/profile/history?from=-5');
  });
  assert.equal(readdirSync(`${profiler.directory}/ljprof-search`).filter((name) => name.endsWith('.sock')).length, 16);
});
