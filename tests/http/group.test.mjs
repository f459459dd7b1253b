// Several processes behind one port. tests/hosts/nginx.test.mjs has the same under real load.
import assert from 'node:assert/strict';
import {chmodSync, chownSync, mkdirSync, readdirSync, readFileSync, statSync, truncateSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, foldedCount, get, report, runningScrapes, until} from './client.mjs';
import {BUSY, OBEDIENT, runHost, scratchDirectory, startHost} from './host.mjs';

const pids = (hosts) => hosts.map(({child}) => child.pid).sort((a, b) => a - b);
const listed = async (host) => (await get(host, '/profile/workers')).json.map(({pid}) => pid);
// Members outnumber the CPUs, so their samples may rightly be called late.
// Those that mostly wait may use less CPU than their servers do.
const groupWarnings = ({warnings}) => warnings.filter((warning) => !/came late|other threads used more/.test(warning));

function newGroup(t, options = 'port = 0') {
  const directory = join(scratchDirectory(t), 'group');
  return {directory, join: (script = OBEDIENT) => startHost(t, script, `{${options}, group = '${directory}'}`)};
}

test('members share the port, and their profiles merge', async (t) => {
  const group = newGroup(t);
  const hosts = await Promise.all([BUSY, BUSY.replaceAll('spin', 'other'), OBEDIENT].map(group.join));
  const [first, second, idle] = hosts;
  assert.equal(new Set(hosts.map(({url}) => url)).size, 1);
  assert.deepEqual(await listed(first), pids(hosts));
  assert.equal(statSync(group.directory).mode & 0o777, 0o700);
  assertRefused(await ask(first, '/profile/download'), 404, /no profile yet/);
  assertRefused(await ask(first, '/profile/start?mode=Q'), 400, /'mode' is 'Q'/);
  assertRefused(await ask(first, '/profile/report?worker=1'), 404, /no worker 1;/);
  assertRefused(await ask(first, '/group/running'), 404, /no route/);

  await get(first, '/profile/start?interval=2');
  assertRefused(await ask(first, '/profile/start'), 409, /already/);
  await until(async () => (await report(first)).workers.filter(({samples}) => samples > 20).length === 2);
  const {json: merged} = await get(first, '/profile/stop');
  assert.deepEqual(groupWarnings(merged), []);
  const folded = async (query = '') => (await get(first, `${merged.downloads.folded}${query}`)).text;
  assert.equal(foldedCount(await folded()), merged.samples + merged.overruns);
  assert.match(await folded(), /spin [^]*other |other [^]*spin /);
  assert.equal(await folded(`&label=worker:${second.child.pid}`), await folded(`&worker=${second.child.pid}`));
  assert.doesNotMatch(await folded(`&worker=${second.child.pid}`), /spin /);
  assert.deepEqual((await get(first, '/profile/list')).json.map(({id, samples}) => [id, samples]),
    [[merged.id, merged.samples]]);

  assert.match((await get(first, '/profile/stack')).text, new RegExp(`^worker ${idle.child.pid}\n#0 `, 'm'));
  assert.equal((await get(first, '/profile/stack?format=json')).json.workers.length, 3);
  assert.match((await get(first, `/profile/stack?worker=${second.child.pid}`)).text, /^#0 [^]*outer /);
  assert.ok((await get(first, `/profile/symbols?worker=${idle.child.pid}`)).text.includes('core.so'));
  assert.match((await get(first, '/debug/pprof/profile?seconds=0.5&format=folded')).text, /other /);
});

test('the history and the heap merge, and a late member takes part', async (t) => {
  const group = newGroup(t);
  const allocate = (name) => `local function ${name}() rawset(_G, 'kept', {}) end while true do ${name}() end`;
  const first = await group.join(`jit.off() ${allocate('early')}`);
  const {json: manual} = await get(first, '/profile/start?interval=3&seconds=600');
  await Promise.all(['history', 'heap'].map((kind) => get(first, `/profile/${kind}/start`)));
  const late = await group.join(`jit.off() ${allocate('late')}`);
  for (const path of ['history?from=-60&', 'heap?view=allocated&', 'download?']) {
    await until(async () => new Set((await get(first, `/profile/${path}format=folded`)).text.match(/early|late/g)).size === 2);
  }
  const {id, interval} = (await get(first, `/profile/report?worker=${late.child.pid}`)).json;
  assert.deepEqual([id, interval], [manual.id, 3]);
  assert.deepEqual((await get(first, '/profile/list')).json.map(({origin}) => origin).sort(), ['heap', 'history', 'http']);
});

test('profiles that members start from Lua are one', async (t) => {
  const group = newGroup(t);
  const hosts = [await group.join(`assert(ljprof.start()) ${BUSY}`), await group.join(`assert(ljprof.start()) ${BUSY}`)];
  await until(async () => (await report(hosts[0])).workers.filter(({samples}) => samples > 0).length === 2);
  const {json: merged} = await get(hosts[0], '/profile/stop');
  assert.equal(foldedCount((await get(hosts[0], merged.downloads.folded)).text), merged.samples + merged.overruns);
});

test('a member that is stopped, killed or exiting costs only its own part', async (t) => {
  const group = newGroup(t);
  const founder = await group.join();
  const [stopped, leaving, last] = await Promise.all([OBEDIENT, OBEDIENT, BUSY].map(group.join));
  await get(last, '/profile/start');
  stopped.child.kill('SIGSTOP');
  await until(() => readdirSync(`/proc/${stopped.child.pid}/task`)
    .every((task) => /\) T /.test(readFileSync(`/proc/${stopped.child.pid}/task/${task}/stat`, 'utf8'))));
  assert.deepEqual(groupWarnings(await report(last)), [`worker ${stopped.child.pid}: no answer in time, so left out`]);

  for (const host of [founder, stopped]) host.child.kill('SIGKILL');
  await Promise.all([founder.exited, stopped.exited]);
  assert.match((await report(last)).warnings[0], new RegExp(`^workers ${pids([founder, stopped]).join(', ')}: ended`));
  assert.deepEqual(readdirSync(group.directory).sort(), [...pids([leaving, last]).map((pid) => `${pid}.sock`), 'ids'].sort());

  // Whichever of the two has taken the request, it is answered.
  const scrape = get(last, '/debug/pprof/profile?seconds=3&format=folded');
  await until(async () => (await runningScrapes(last))[0]?.samples > 5);
  leaving.child.stdin.end();
  assert.match((await scrape).text, /spin /);
  assert.doesNotMatch((await scrape).headers['ljprof-warnings'] ?? '', /cut short/);
  assert.deepEqual(await leaving.exited, [0, null]);
  assert.deepEqual(await listed(last), pids([last]));
  await get(last, '/profile/stop');
});

const NAMED = (name) => `local function ${name}() local stop = os.clock() + 0.15 repeat until os.clock() > stop end ${name}()`;
const leave = (host) => { host.child.stdin.end(); return host.exited; };
const work = (host, name) => host.evaluate(`(function() ${NAMED(name)} end)()`);

test('what a member hands over outlives the whole group, and counts once', async (t) => {
  const group = newGroup(t);
  const old = await group.join();
  await get(old, '/profile/history/start?interval=2');
  await get(old, '/profile/requests/start?slower_than=20');
  await get(old, '/profile/start?interval=2');
  await work(old, 'finished');
  const {json: finished} = await get(old, '/profile/stop');
  const {json: {id}} = await get(old, '/profile/start?interval=2');
  await old.evaluate(`ljprof.with_labels({route = 'slow'}, function() ${NAMED('before')} end)`);
  const [slow] = await until(async () => (await get(old, '/profile/requests')).json.filter(({running}) => !running).at(0) &&
    (await get(old, '/profile/requests')).json);
  assert.deepEqual(await leave(old), [0, null]);
  const between = Date.now() / 1000;

  const fresh = await group.join();
  await work(fresh, 'after');
  const folded = async (path) => (await get(fresh, `/profile/${path}&format=folded`)).text;
  const {json: merged} = await get(fresh, '/profile/stop');
  assertRefused(await ask(fresh, '/profile/stop'), 409, /not running/);
  assert.deepEqual([merged.id, merged.running, groupWarnings(merged)], [id, false, []]);
  assert.deepEqual(merged.workers.map(({pid, exited}) => [pid, exited]), [[fresh.child.pid, undefined], [old.child.pid, true]]);
  assert.equal(foldedCount(await folded(`download?id=${id}`)), merged.samples + merged.overruns);
  const names = async (path) => [...new Set((await folded(path)).match(/\b(finished|before|after)(?= )/g))].sort();
  assert.deepEqual(await names('download?id=0'), ['after', 'before']);
  assert.deepEqual(await names(`download?label=worker:${old.child.pid}`), ['before']);
  assert.deepEqual(await names(`download?worker=${old.child.pid}`), ['before']);
  assert.equal(foldedCount(await folded(`download?id=${finished.id}`)), finished.samples + finished.overruns);
  assert.deepEqual((await get(fresh, '/profile/list')).json.filter(({origin}) => origin === 'http').map(({samples}) => samples),
    [finished.samples, merged.samples]);

  assert.deepEqual(await names('history?from=-60'), ['after', 'before', 'finished']);
  assert.deepEqual(await names(`history?from=${between}`), ['after']);
  assert.deepEqual(await names(`history?to=${between}`), ['before', 'finished']);
  assert.deepEqual(groupWarnings((await get(fresh, `/profile/history?to=${between}&format=data`)).json.report), []);
  assert.ok((await get(fresh, '/profile/memory/history')).json.some(({pid}) => pid === old.child.pid));
  const {json: requests} = await get(fresh, '/profile/requests');
  assert.deepEqual(requests.map((request) => [request.id, request.labels.route]), [[slow.id, 'slow']]);
  assert.match((await get(fresh, requests[0].downloads.folded)).text, /before /);

  await get(fresh, '/profile/history/stop');
  await get(fresh, '/profile/history/start');
  await work(fresh, 'after');
  assert.deepEqual(await names('history?from=-60'), ['after', 'before', 'finished']);
  for (const options of ['', '?slower_than=30']) {
    await get(fresh, '/profile/requests/stop');
    await get(fresh, `/profile/requests/start${options}`);
    assert.equal((await get(fresh, '/profile/requests')).json.length, 1);
  }
});

test('a start without options has the settings of members that have exited', async (t) => {
  const group = newGroup(t);
  const old = await group.join();
  await old.evaluate(`assert(ljprof.history.start({interval = 3, clock = 'wall'})), assert(ljprof.heap.start({every = 4096})),
    assert(ljprof.requests.start({interval = 7, slower_than = 5}))`);
  const act = (host, action) => Promise.all(['history', 'heap', 'requests'].map((kind) => get(host, `/profile/${kind}/${action}`)));
  const settings = async (host) => (await get(host, `/profile/list?worker=${host.child.pid}`)).json
    .map(({origin, interval, every, clock}) => [origin, every ?? interval, clock]).sort();
  const expected = await settings(old);
  await act(old, 'stop');
  await leave(old);
  const fresh = await group.join();
  assert.deepEqual(await settings(fresh), []);
  await act(fresh, 'start');
  const late = await group.join();
  for (const host of [fresh, late]) assert.deepEqual(await settings(host), expected);
  await late.evaluate(`ljprof.with_labels({route = 'slow'}, function() local stop = os.clock() + 0.04 repeat until os.clock() > stop end)`);
  await until(async () => (await get(late, '/profile/requests')).json.some(({labels}) => labels.route === 'slow'));
});

test('what an exited member allocated stays, but is not live', async (t) => {
  const group = newGroup(t);
  const keep = (host, name) => host.evaluate(
    `(function() local function ${name}() local all = {} for i = 1, 2e4 do all[i] = {i} end return all end rawset(_G, 'kept', ${name}()) end)()`);
  const old = await group.join();
  await get(old, '/profile/heap/start', {method: 'POST', body: JSON.stringify({every: 4096, native: false})});
  await keep(old, 'before');
  const bytes = async (host, path, name) => foldedCount(
    (await get(host, `${path}format=folded`)).text.split('\n').filter((line) => line.includes(`${name} (`)).join('\n'));
  const allocated = await bytes(old, '/profile/heap?view=allocated&', 'before');
  assert.ok(allocated > 5e5 && await bytes(old, '/profile/heap?view=live&', 'before') > 5e5);
  await leave(old);
  const fresh = await group.join();
  await keep(fresh, 'after');
  for (const path of ['/profile/heap?view=allocated&', '/debug/pprof/allocs?']) {
    assert.equal(await bytes(fresh, path, 'before'), allocated);
  }
  for (const path of ['/profile/heap?view=live&', '/debug/pprof/heap?']) {
    assert.equal(await bytes(fresh, path, 'before'), 0);
    assert.ok(await bytes(fresh, path, 'after') > 5e5);
  }
  assert.equal(await bytes(fresh, '/debug/pprof/allocs?seconds=0.05&', 'before'), 0);
  assert.deepEqual(groupWarnings((await get(fresh, '/profile/heap?format=data')).json.report), []);
  for (const options of ['', '?every=8192']) {
    await get(fresh, '/profile/heap/stop');
    await get(fresh, `/profile/heap/start${options}`);
    assert.equal(await bytes(fresh, '/profile/heap?view=allocated&', 'before'), allocated);
  }
});

test('profiles from Lua join across generations; a damaged or old file costs only itself', async (t) => {
  const group = newGroup(t);
  const script = `assert(ljprof.history.start({keep = 1})) assert(ljprof.start()) ${OBEDIENT}`;
  const hosts = [];
  for (const name of ['first', 'second', 'third']) {
    if (hosts.length > 0) await leave(hosts.at(-1));
    hosts.push(await group.join(script));
    await work(hosts.at(-1), name);
  }
  const names = async () => new Set((await get(hosts[2], '/profile/download?format=folded')).text.match(/first|second|third/g));
  assert.deepEqual(await names(), new Set(['first', 'second', 'third']));
  const profiles = join(group.directory, 'departed/profiles');
  truncateSync(join(profiles, readdirSync(profiles).sort()[0]), 20);
  assert.deepEqual(await names(), new Set(['second', 'third']));
  await until(async () => await get(hosts[2], '/profile/list') && readdirSync(join(group.directory, 'departed/history')).length === 0);
});

test('a scrape outlasts the member that has its client, unless nobody follows', async (t) => {
  const group = newGroup(t);
  const old = await group.join();
  const scrape = get(old, '/debug/pprof/profile?seconds=2.5&format=folded');
  await until(async () => (await runningScrapes(old)).length > 0);
  await work(old, 'before');
  old.child.stdin.end();
  await until(() => !readdirSync(group.directory).includes(`${old.child.pid}.sock`));
  const fresh = await group.join();
  await until(async () => (await runningScrapes(fresh)).length > 0);
  await work(fresh, 'after');
  const {text, headers} = await scrape;
  assert.match(text, /before /);
  assert.match(text, /after /);
  assert.doesNotMatch(headers['ljprof-warnings'] ?? '', /cut short|worker/);
  assert.deepEqual(await old.exited, [0, null]);

  const last = get(fresh, '/debug/pprof/profile?seconds=200&format=folded');
  await until(async () => (await runningScrapes(fresh)).length > 0);
  await work(fresh, 'after');
  assert.deepEqual(await leave(fresh), [0, null]);
  assert.match((await last).text, /after /);
  assert.match((await last).headers['ljprof-warnings'], /cut short: the server was reloaded or closed before the 200000 ms/);
});

test('a token and a Unix socket hold for the whole group', async (t) => {
  const socket = join(scratchDirectory(t), 'public.sock');
  const group = newGroup(t, `socket = '${socket}', token = 'secret'`);
  const [founder, other] = [await group.join(), await group.join()];
  founder.child.stdin.end();
  await founder.exited;
  const client = {url: 'http://localhost'};
  assert.equal((await ask(client, '/profile/workers', {socketPath: socket})).status, 401);
  const {json} = await get(client, '/profile/workers', {socketPath: socket, headers: {Authorization: 'Bearer secret'}});
  assert.deepEqual(json.map(({pid}) => pid), pids([other]));
});

test("a directory that is not the user's alone is refused, and so is another group's port", async (t) => {
  const refusal = (options) => runHost(t, `print((select(2, ljprof.serve({${options}}))))`).line();
  const directory = join(scratchDirectory(t), 'group');
  mkdirSync(directory);
  for (const mode of [0o777, 0o770]) {
    chmodSync(directory, mode);
    assert.match(await refusal(`port = 0, group = '${directory}'`), /others can write to .* mode is 07/);
  }
  chmodSync(directory, 0o755);
  if (process.getuid() === 0) chownSync(directory, 65534, 65534);
  assert.match(await refusal(`port = 0, group = '${process.getuid() === 0 ? directory : '/'}'`), /belongs to user/);
  assert.deepEqual(readdirSync(directory), []);
  const {port} = await newGroup(t).join();
  assert.match(await refusal(`port = ${port}, group = '${newGroup(t).directory}'`), /Address already in use/);
});

test('waits keep their counts through a merge, a range, a filter and a file', async (t) => {
  const group = newGroup(t);
  const [first] = await Promise.all([OBEDIENT, OBEDIENT].map(group.join));
  // In mode L, no frame tells that a sample is a wait.
  await get(first, '/profile/history/start?clock=wall&interval=2');
  await get(first, '/profile/start?clock=wall&mode=L&interval=2');
  await until(async () => (await report(first)).workers.every(({samples}) => samples > 30));
  const {json: merged} = await get(first, '/profile/stop');
  const {json: history} = await get(first, '/profile/history/stop');
  const inStates = ({vmstate}) => Object.values(vmstate).reduce((sum, count) => sum + count);
  const assertBlocked = (counts) => {
    assert.ok(counts.blocked > inStates(counts));
    assert.equal(inStates(counts) + counts.blocked + counts.idle, counts.samples);
  };
  const exported = async (path) => (await get(first, `${path}format=data`)).json.report;
  const ofFirst = `label=worker:${first.child.pid}`;
  assert.match(merged.timer, /^(perf|tick)$/);
  assert.equal((await exported('/profile/download?')).timer, merged.timer);
  assert.equal((await exported('/profile/download?')).blocked, merged.blocked);
  [merged, history, await exported(`/profile/download?${ofFirst}&`), await exported('/profile/history?from=-60&')]
    .forEach(assertBlocked);
  const {bytes: body} = await get(first, merged.downloads.pprof);
  assertBlocked((await ask(first, '/profile/open', {method: 'POST', body})).json.report);
});
