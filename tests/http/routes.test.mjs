// The routes, their options and their errors.
import assert from 'node:assert/strict';
import {existsSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {gunzipSync} from 'node:zlib';

import {ask, assertRefused, foldedCount, get, openConnection, report, until, untilSampled} from './client.mjs';
import {BUSY, startHost} from './host.mjs';

const post = (body, type) => ({method: 'POST', body, headers: type ? {'Content-Type': type} : {}});

test('start, report, stop, list and download', async (t) => {
  const host = await startHost(t, BUSY);
  assertRefused(await ask(host, '/profile/stop'), 409, /not running/);
  const {json: started} = await get(host, '/profile/start');
  assert.deepEqual([started.running, started.origin, started.mode, started.pid], [true, 'http', 'C', host.child.pid]);
  assertRefused(await ask(host, '/profile/start'), 409, /running already/);
  await untilSampled(host);
  assert.match((await get(host, started.downloads.folded)).text, /spin \(app\.lua:2\)/);

  const {json: stopped} = await get(host, '/profile/stop', {method: 'POST'});
  assert.deepEqual([stopped.running, stopped.id], [false, started.id]);
  assert.deepEqual(await report(host), stopped);
  assert.deepEqual((await get(host, '/profile/list')).json, [stopped]);
  assert.equal(foldedCount((await get(host, stopped.downloads.folded)).text), stopped.samples + stopped.overruns);
  assert.equal((await get(host, stopped.downloads.sysprof)).text.slice(0, 4), 'ljs\x03');
  const pprof = await get(host, '/profile/download');
  assert.match(pprof.headers['content-disposition'], /^attachment; filename="[\w-]+\.pb\.gz"$/);
  assert.deepEqual(pprof.bytes, (await get(host, stopped.downloads.pprof)).bytes);

  await get(host, '/profile/start');
  assert.deepEqual((await get(host, `/profile/report?id=${stopped.id}`)).json, stopped);
  assert.equal((await get(host, `/profile/download?format=data&id=${stopped.id}`)).json.report.samples, stopped.samples);
  assertRefused(await ask(host, '/profile/download?id=999'), 404, /999/);
});

test('the routes answer while the application is stuck in a compiled loop', async (t) => {
  const host = await startHost(t, `
    local function stuck() print('stuck') while true do end end
    local function middle() stuck() end
    local function outer() middle() end
    outer()`);
  await host.line();
  await get(host, '/profile/start');
  await untilSampled(host);
  assert.match((await get(host, '/profile/stack')).text, /\[lua\] in stuck app\.lua:2/);
  assert.match(JSON.stringify((await get(host, '/profile/stack?format=json')).json), /stuck/);
  const {json: stopped} = await get(host, '/profile/stop');
  assert.ok(stopped.vmstate.TRACE > stopped.samples / 2);
  assert.match((await get(host, stopped.downloads.folded)).text,
    /outer \(app\.lua:4\);middle \(app\.lua:3\);stuck \(app\.lua:2\);\[compiled\] \d+/);
});

test('options come as a query, a form or JSON', async (t) => {
  const host = await startHost(t);
  for (const [query, request] of [
    ['?mode=l&interval=2.5'],
    ['', post('mode=%4C&interval=2.5', 'application/x-www-form-urlencoded')],
    ['', post('{"mode": "L", "interval": 2.5}', 'application/json')],
    ['?interval=2.5', post('{"mode": "L"}', 'application/x-www-form-urlencoded')],
  ]) {
    const {json} = await get(host, `/profile/start${query}`, request);
    assert.deepEqual([json.mode, json.interval], ['L', 2.5]);
    await get(host, '/profile/stop');
  }
  await get(host, '/profile/start?seconds=0.05');
  await until(async () => !(await report(host)).running);
});

test('bad input names its cause and leaves a running profile alone', async (t) => {
  const host = await startHost(t);
  const {json: started} = await get(host, '/profile/start?interval=7');
  const chunked = {method: 'POST', body: 'x'.repeat(1e5), headers: {'Transfer-Encoding': 'chunked'}};
  for (const [path, status, cause, request] of [
    ...['0', '-1', 'nan', 'inf', '1e999', '9'.repeat(500), '10xs', '2h', '', '1%000'].map(
      (value) => [`start?interval=${value}`, 400, /'interval'.*0\.1 to 3600000/]),
    ['start?interval=1&interval=2', 400, /'interval'.*more than once/],
    ['start?mode=C', 400, /'mode'.*more than once/, post('{"mode": "L"}')],
    ['start?mode=%FF', 400, /'mode'.*D, L, C/],
    ['start?%FF=1', 400, /unknown option/],
    ['start?path=out.bin', 400, /'path'/],
    ['start', 400, /duplicate/, post('{"mode": "L", "mode": "C"}')],
    ['start', 400, /JSON/, post('mode=C', 'application/json')],
    ['start', 400, /object/, post('[1]')],
    ['start', 400, /depth/, post('['.repeat(10000))],
    ['start', 400, /'interval'/, post('{"interval": "10"}')],
    ['start', 400, /form/, post('--x--', 'multipart/form-data; boundary=x')],
    ['stop', 413, /larger than/, post('x'.repeat(4e6))],
    ['stop', 413, /larger than/, chunked],
    ['stop', 405, /DELETE/, {method: 'DELETE'}],
    ['stop?now=1', 400, /unknown option 'now'/],
    ['stop?id=1.5', 400, /'id'/],
    ['download?format=../app.lua', 400, /pprof, sysprof, folded/],
    ['download?path=out.bin', 400, /'path'/],
    ['stack?format=xml', 400, /text, json/],
    ['../app.lua', 404, /no route/],
    ['%2e%2e%2fapp.lua', 404, /no route/],
  ]) assertRefused(await ask(host, `/profile/${path}`, request), status, cause);
  const garbled = await openConnection(t, host, 'nonsense\r\n\r\n');
  assert.doesNotMatch(await garbled.closed, /200 OK/);
  const after = await report(host);
  assert.deepEqual([after.id, after.running, after.interval], [started.id, true, 7]);
  assert.ok(!existsSync(join(host.directory, 'out.bin')));
});

test('HEAD changes nothing', async (t) => {
  const host = await startHost(t);
  const head = {method: 'HEAD'};
  assert.equal((await ask(host, '/profile/start', head)).headers.allow, 'GET, POST');
  assert.equal((await ask(host, '/debug/pprof/profile', head)).status, 405);
  assert.deepEqual((await get(host, '/profile/list')).json, []);
  await get(host, '/profile/start');
  await ask(host, '/profile/stop', head);
  assert.equal((await get(host, '/profile/report', head)).text, '');
  assert.ok((await report(host)).running);
});

test('the viewer comes with a strict policy', async (t) => {
  const host = await startHost(t);
  const {headers} = await get(host, '/');
  assert.match(headers['content-type'], /^text\/html/);
  assert.match(headers['content-security-policy'], /default-src 'none'; script-src 'self'; style-src 'self';/);
  assert.equal(headers['x-content-type-options'], 'nosniff');
  assertRefused(await ask(host, '/', post('')), 405, /GET, HEAD/);
});

test('symbols tells of the loaded objects', async (t) => {
  const {json} = await get(await startHost(t), '/profile/symbols');
  assert.ok(json.some(({path}) => path.endsWith('/core.so')));
});

test('hostile chunk names stay text in every format', async (t) => {
  const host = await startHost(t, String.raw`
    local name = '@' .. ('x'):rep(100000) .. '</script>";\n\255xxx'
    loadstring('while true do end', name)()`);
  await get(host, '/profile/start');
  await untilSampled(host);
  const {json: stopped} = await get(host, '/profile/stop');
  const folded = await get(host, stopped.downloads.folded);
  const text = new TextDecoder('utf-8', {fatal: true}).decode(folded.bytes);
  assert.match(text, /<\/script>", \ufffdxxx/);
  assert.match(text, /^(.+ \d+\n)+$/);
  assert.ok(gunzipSync((await get(host, stopped.downloads.pprof)).bytes).includes('</script>"; \ufffdxxx'));
  assert.ok((await get(host, stopped.downloads.sysprof)).bytes.includes('</script>", \ufffdxxx'));
  const data = await get(host, '/profile/download?format=data');
  assert.ok(JSON.stringify(data.json).includes('</script>') && !data.text.includes('</script>'));
});
