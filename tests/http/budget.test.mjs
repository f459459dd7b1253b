// Clients that are many, slow or stalled cost the host a bounded amount, and never its time.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {readFileSync} from 'node:fs';
import http from 'node:http';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, foldedCount, get, openConnection, until} from './client.mjs';
import {OBEDIENT, scratchDirectory, startHost} from './host.mjs';

const options = {timeout: 120000};
const SAMPLES = 2000;
const LARGE = '/profile/download?format=folded';

// Each sample has a stack of its own, with long names: folded, that is more than any socket holds.
const filling = (count) => `
  local ffi, SIGPROF = require('ffi'), 27
  ffi.cdef('int raise(int);')
  rawset(_G, 'C', ffi.C)
  jit.off()
  local steps = {}
  for i = 1, 8 do
    steps[i] = loadstring([[
      local steps, sample = ...
      return function(depth) if depth == 0 then sample() else steps[math.random(8)](depth - 1) end end
    ]], '@' .. ('directory/'):rep(15) .. i .. '.lua')(steps, function() C.raise(SIGPROF) end)
  end
  assert(ljprof.start({interval = 1e6}))
  for _ = 1, ${count} do steps[1](80) ljprof.report() end
  assert(ljprof.stop())
  print('filled')
  ${OBEDIENT}`;

async function startFilled(t) {
  const host = await startHost(t, filling(SAMPLES));
  assert.equal(await host.line(), 'filled');
  return host;
}

const statusMb = (host, key) =>
  Number(readFileSync(`/proc/${host.child.pid}/status`, 'utf8').match(new RegExp(`${key}:\\s*(\\d+)`))[1]) / 1024;

/** In MiB: the address space, and the part of it that glibc reserves for the arena of each thread. */
function addressSpace(host) {
  const ARENA = 64 * 2 ** 20;
  const maps = readFileSync(`/proc/${host.child.pid}/maps`, 'utf8');
  const reserved = [...maps.matchAll(/^\w+-(\w+) ---p 00000000 00:00 0 *$/gm)]
    .filter(([, end]) => parseInt(end, 16) % ARENA === 0).length * 64;
  return {reserved, rest: statusMb(host, 'VmSize') - reserved};
}

/** Gives the response once its headers have come, and reads nothing of it. */
function stall(t, host, path) {
  const request = http.get(host.url + path, {agent: false}).on('error', () => {});
  t.after(() => request.destroy());
  return new Promise((resolve) => request.on('response', (response) => resolve(response.on('error', () => {}))));
}

test('a large download is streamed whole, and a small one has a length', options, async (t) => {
  const host = await startFilled(t);
  const {headers, text} = await get(host, LARGE);
  assert.equal(headers['transfer-encoding'], 'chunked');
  assert.ok(text.length > 20e6, `${text.length} bytes`);
  assert.equal(foldedCount(text), SAMPLES);
  assert.equal(await host.evaluate("ljprof.dump({path = 'saved.folded'})"), 'true');
  assert.ok(readFileSync(join(host.directory, 'saved.folded'), 'utf8') === text);
  assert.equal((await get(host, LARGE, {method: 'HEAD'})).text, '');
  const small = await get(host, '/profile/download');
  assert.equal(Number(small.headers['content-length']), small.bytes.length);
});

test('a stalled download holds up nothing urgent, takes little memory, and gives way', options, async (t) => {
  const host = await startFilled(t);
  const before = {resident: statusMb(host, 'VmRSS'), ...addressSpace(host)};
  const stalled = await stall(t, host, LARGE);
  assert.equal(await host.evaluate("ljprof.start({path = 'out.bin'}) and ljprof.stack() and ljprof.stop()"), 'true');
  await get(host, '/debug/pprof/profile?seconds=0.01');
  await get(host, '/profile/stack');
  assert.ok(!stalled.destroyed);

  const texts = await Promise.all([1, 2, 3, 4, 5].map(async () => (await get(host, `${LARGE}&id=1`)).text));
  assert.deepEqual(texts.map(foldedCount), Array(5).fill(SAMPLES));
  await assert.rejects(stalled.toArray(), {code: 'ECONNRESET'});
  // A sanitizer keeps freed memory on purpose.
  if (process.env.ASAN_OPTIONS) return;
  assert.ok(statusMb(host, 'VmHWM') < before.resident + 64, `${statusMb(host, 'VmHWM')} MiB`);
  const {reserved, rest} = addressSpace(host);
  assert.ok(rest < before.rest + 32, `${rest} MiB, from ${before.rest}`);
  // The server, upkeep, the stalled download, and two short jobs of which one has not quite ended.
  assert.ok(reserved <= 5 * 64, `${reserved} MiB`);
});

test('a server that is full of downloads still reports and stops, and closes', options, async (t) => {
  const host = await startFilled(t);
  await get(host, '/profile/start');
  await stall(t, host, `${LARGE}&id=1`);
  for (let i = 0; i < 66; i++) stall(t, host, `${LARGE}&id=1`);
  const refusal = await Promise.any([1, 2, 3, 4].map(async () => {
    const response = await stall(t, host, `${LARGE}&id=1`);
    assert.equal(response.statusCode, 503);
    return Buffer.concat(await response.toArray()).toString();
  }));
  assert.match(refusal, /limit of 64 downloads/);
  assert.equal((await get(host, '/profile/report')).json.running, true);
  assert.equal((await get(host, '/profile/stop')).json.running, false);
  await host.evaluate('server:close()');
  assert.equal(await host.evaluate(`ljprof.serve({port = ${host.port}}).url`), host.url);
});

test("a group's downloads take turns, and a merge that would pass the budget is thinned", options, async (t) => {
  const [count, group] = [11000, join(scratchDirectory(t), 'group')];
  const hosts = await Promise.all([1, 2, 3].map((seed) =>
    startHost(t, `math.randomseed(${seed}) ${filling(count)}`, `{port = 0, group = '${group}'}`)));
  for (const host of hosts) assert.equal(await host.line(), 'filled');
  // One of them waits for two merges of millions of frames, which is long under a sanitizer.
  const download = () => get(hosts[0], '/profile/download?format=svg', {signal: t.signal});
  for (const {headers, text} of await Promise.all([download(), download()])) {
    assert.match(headers['ljprof-warnings'], /too many distinct samples/);
    assert.match(text, new RegExp(`ljprof: ${3 * count} samples`));
  }
});

test('a stalled upload gives way to the next file', options, async (t) => {
  const host = await startHost(t);
  const open = () => ask(host, '/profile/open', {method: 'POST', body: 'main;work 3\n'});
  const {socket, closed} = await openConnection(t, host,
    'POST /profile/open HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 30000000\r\n\r\n');
  await once(socket, 'data');
  // These bytes earn it far more time than the test has.
  await new Promise((resolve) => socket.write(Buffer.alloc(20e6, 'x'), resolve));
  assertRefused(await open(), 503, /another file/);
  await until(async () => (await open()).status === 200);
  await closed;
});

test('a file whose profile would pass the budget is refused, and the next one opens', options, async (t) => {
  const host = await startHost(t);
  const lines = Array.from({length: 200000}, (_, i) => `f${i % 500};g${Math.floor(i / 500)};${'a;'.repeat(40)}a 1\n`);
  assertRefused(await ask(host, '/profile/open', {method: 'POST', body: lines.join('')}), 503, /54 MiB.*LJPROF_MEMORY_MB/);
  await get(host, '/profile/open', {method: 'POST', body: lines[0]});
});

test('a host that closes all descriptors keeps its files, is told, and can serve again', options, async (t) => {
  const host = await startHost(t, `
    local ffi = require('ffi')
    ffi.cdef('int close(int);')
    local ours, files = {}, {}
    rawset(_G, 'reuse', function(...)
      ours = {...}
      for _, fd in ipairs(ours) do ffi.C.close(fd) end
      for i in ipairs(ours) do files[i] = assert(io.open('data' .. i, 'w')) end
    end)
    rawset(_G, 'are_intact', function()
      for _, file in ipairs(files) do assert(file:seek('end') == 0 and file:write('mine') and file:close()) end
      return #files
    end)
    ${OBEDIENT}`);
  assert.equal(await host.evaluate("ljprof.start({path = 'out.bin'})"), 'true');
  await host.evaluate(`reuse(${(await markedDescriptors(host)).join(', ')})`);
  await until(async () => /closed descriptors of the server/.test(await host.evaluate('ljprof.server()')));
  assert.equal(await host.evaluate(`ljprof.serve({port = ${host.port}}).url`), host.url);
  await get(host, '/profile/report');
  assert.equal(await host.evaluate('ljprof.stop()'), 'true');
  assert.ok(Number(await host.evaluate('are_intact()')) >= 5);
  const {json} = await get(host, '/profile/open', {method: 'POST', body: readFileSync(join(host.directory, 'out.bin'))});
  assert.deepEqual(json.report.warnings.filter((text) => /cut short/.test(text)), []);
});

/** Ours, by their mark: an event loop of the host's would not survive the loss of its own. */
async function markedDescriptors(host) {
  const list = await host.evaluate(`(function()
    local ffi, F_GETSIG, SIGPROF, found = require('ffi'), 11, 27, {}
    ffi.cdef('int fcntl(int, int, ...);')
    for fd = 0, 255 do found[#found + 1] = ffi.C.fcntl(fd, F_GETSIG) == SIGPROF and fd or nil end
    return table.concat(found, ' ')
  end)()`);
  return list.split(' ').map(Number);
}

test('the server takes no number of a closed standard stream', options, async (t) => {
  const host = await startHost(t);
  await host.evaluate("require('ffi').cdef('int close(int);'), server:close(), require('ffi').C.close(2)");
  host.url = await host.evaluate('ljprof.serve({port = 0}).url');
  await get(host, '/profile/report');
  assert.ok(Math.min(...await markedDescriptors(host)) > 2);
});
