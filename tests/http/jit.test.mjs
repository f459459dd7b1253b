// The compiler's report over HTTP, in files and in a group.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {constants} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';
import {gunzipSync} from 'node:zlib';

import {ask, assertRefused, get, until} from './client.mjs';
import {scratchDirectory, startHost} from './host.mjs';
import {pprof, save} from './pprof.mjs';

/** Line 3 has the loop, and line 4 the closure. It prints once it is blacklisted. */
const failing = (name, before = '') => `
local function ${name}() local x = 0
  for i = 1, 2e5 do
    x = x + (function() return 1 end)()
  end
end
${name}() ${before} print('ready') while true do ${name}() end`;

const sitesOf = async (host) => (await get(host, '/profile/jit')).json.sites;
const firstSite = (host) => until(async () => (await sitesOf(host)).find(({share}) => share > 10));
const opened = async (host, body) => (await get(host, '/profile/open', {method: 'POST', body})).json;

test('an old site is found, retried, and saved', async (t) => {
  const host = await startHost(t, failing('score', 'jit.flush()'));
  await host.line();
  assertRefused(await ask(host, '/profile/jit'), 409, /not running/);
  assertRefused(await ask(host, '/profile/jit/retry?file=app.lua&line=3'), 409, /not running/);
  assertRefused(await ask(host, '/profile/jit/start?keep=1'), 400, /unknown option/);
  assert.equal((await get(host, '/profile/jit/start')).json.running, true);
  assertRefused(await ask(host, '/profile/jit/start'), 409, /already/);
  await get(host, '/profile/history/start?interval=1');
  const old = await firstSite(host);
  assert.deepEqual([old.function, old.file, old.line, old.state, old.at], ['score', 'app.lua', 3, 'blacklisted', undefined]);
  assert.match(old.advice, /retry/);

  assertRefused(await ask(host, '/profile/jit/retry?line=3'), 400, /'file' and 'line'/);
  assertRefused(await ask(host, '/profile/jit/retry?file=app.lua&line=4'), 404, /nothing that is blacklisted at app.lua:4/);
  await get(host, '/profile/jit/retry?file=app.lua&line=3');
  const site = await until(async () => (await sitesOf(host)).find(({line, at}) => line === 3 && at));
  assert.deepEqual([site.reason, site.at], ['NYI: bytecode FNEW', {file: 'app.lua', line: 4}]);

  const file = await save(host, '/profile/history');
  assert.match((await pprof(host, '-top', file)).stdout, /score/);
  assert.doesNotMatch((await pprof(host, '-raw', file)).stdout, /FNEW/);
  assert.equal((await opened(host, readFileSync(file))).jit.sites[0].advice, site.advice);
  assert.ok((await get(host, '/profile/history?format=html')).text.includes(site.advice));

  const damaged = gunzipSync(readFileSync(file));
  damaged.write('?', damaged.indexOf('{"enabled"'));
  const rest = await opened(host, damaged);
  assert.ok(rest.jit === undefined && rest.report.samples > 0);
  assert.match(rest.report.warnings.join(), /compiler's report cannot be read/);

  assert.equal((await get(host, '/profile/jit/stop')).json.running, false);
  assert.equal((await firstSite(host)).reason, site.reason);
});

test('a saved report still opens', async (t) => {
  const {jit} = await opened(await startHost(t), readFileSync(new URL('../fixtures/saved/0.2-jit.pb.gz', import.meta.url)));
  const [{function: name, line, state, reason, at}] = jit.sites;
  assert.deepEqual([name, line, state, reason, at.line], ['score', 3, 'blacklisted', 'NYI: bytecode FNEW', 4]);
});

test('a VM that is blocked or in a compiled loop begins to record when it can', async (t) => {
  const stuck = await startHost(t, 'for i = 1, math.huge do if i == 1e6 then print("in") end end');
  await stuck.line();
  await get(stuck, '/profile/jit/start');
  assert.ok((await get(stuck, '/profile/jit')).json.traces > 0);
  await get(stuck, '/profile/jit/stop');
  stuck.child.kill('SIGKILL');

  const host = await startHost(t);
  await until(async () => /^\d+ \(.*\) S/.test(readFileSync(`/proc/${host.child.pid}/stat`, 'utf8')));
  assert.match((await get(host, '/profile/jit/start')).json.warnings[0], /until the VM interprets Lua code/);
  assert.match((await get(host, '/profile/jit')).json.warnings[0], /until the VM interprets Lua code/);
  await host.evaluate('(function() for _ = 1, 2e5 do local _ = function() end end end)()');
  const {json} = await get(host, '/profile/jit');
  assert.doesNotMatch(json.warnings.join(), /until the VM/);
  assert.equal(json.sites[0].aborts, 11);
});

test('a start and a stop cut no sleep short', async (t) => {
  const host = await startHost(t, `
    local ffi = require('ffi')
    ffi.cdef('int usleep(unsigned), sighold(int);')
    ffi.C.sighold(${constants.signals.SIGALRM}) -- Tarantool 3 has a timer of its own.
    jit.off()
    print('sleeping')
    local interrupted = 0
    repeat
      interrupted = interrupted - ffi.C.usleep(20000)
      for _ = 1, 1e6 do end
    until os.remove('done')
    print(interrupted)`);
  await host.line();
  for (let i = 0; i < 5; i++) {
    await get(host, '/profile/jit/start');
    await until(async () => !/until the VM/.test((await get(host, '/profile/jit')).json.warnings.join()));
    await get(host, '/profile/jit/stop');
  }
  writeFileSync(join(host.directory, 'done'), '');
  assert.equal(await host.line(), '0');
});

test('members merge, and a late one takes part', async (t) => {
  const options = `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`;
  const first = await startHost(t, failing('early'), options);
  assert.deepEqual(Object.keys((await get(first, '/profile/jit/start')).json), ['running', 'warnings']);
  await get(first, '/profile/history/start?interval=1');
  const late = await startHost(t, failing('late'), options);
  const hot = (sites) => sites.filter(({share}) => share > 5).map((site) => site.function).sort().join();
  await until(async () => hot(await sitesOf(first)) === 'early,late');
  assert.ok((await sitesOf(first)).reduce((sum, {share}) => sum + share, 0) <= 100.1);
  assert.equal(hot((await get(first, `/profile/jit?worker=${late.child.pid}`)).json.sites), 'late');
  assert.equal(hot((await get(first, '/profile/history?format=data')).json.jit.sites), 'early,late');
  assert.equal((await get(first, '/profile/jit/stop')).json.running, false);
});

test("an exited member's sites stay until the next start", async (t) => {
  const options = `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`;
  const script = `assert(ljprof.jit.start()) ${failing('early').replace(/while true.*/, 'io.read()')}`;
  const old = await startHost(t, script, options);
  await old.line();
  const fresh = await startHost(t, 'io.read()', options);
  const early = async () => (await sitesOf(fresh)).filter((site) => site.function === 'early');
  const before = await early();
  assert.notDeepEqual(before, []);
  old.child.stdin.end();
  await old.exited;
  assert.deepEqual(await early(), before);
  const {running, enabled, warnings} = (await get(fresh, '/profile/jit')).json;
  assert.deepEqual([running, enabled, warnings.filter((text) => /is off/.test(text))], [false, true, []]);
  await get(fresh, '/profile/jit/start');
  assert.deepEqual(await early(), []);
});
