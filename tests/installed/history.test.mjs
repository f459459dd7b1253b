// The directory of a server that was killed, in the command, the viewer's server, a new server and `go tool pprof`.
import assert from 'node:assert/strict';
import {existsSync, readdirSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, foldedCount, get, until} from '../http/client.mjs';
import {OBEDIENT, scratchDirectory, startHost} from '../http/host.mjs';
import {pprof} from '../http/pprof.mjs';
import {assertFails, CHECKOUT, command, succeeded} from './command.mjs';

const application = (history) => `assert(ljprof.history.start({dir = '${history}', clock = 'wall'}))
  assert(ljprof.requests.start({slower_than = 50}))
  local function hang() while true do for i = 1, 1e6 do math.sin(i) end end end
  ljprof.with_labels({route = 'stuck'}, hang)`;

test('a killed server leaves its history, its memory and the request that hung', async (t) => {
  const directory = scratchDirectory(t);
  const history = join(directory, 'history');
  const run = (...words) => succeeded(command(directory, words));
  const host = await startHost(t, application(history));
  assertRefused(await ask(host, '/profile/history/start?dir=elsewhere'), 400, /never accepted over HTTP/);
  await until(() => existsSync(join(history, 'requests')) && readdirSync(join(history, 'requests')).some((name) => name.endsWith('.gz')));
  host.child.kill('SIGKILL');
  await host.exited;

  const segment = join(history, readdirSync(history).find((name) => name.endsWith('.pb.gz')));
  assert.match((await pprof(host, '-tags', segment)).stdout, /route: [^]*stuck/);
  assert.match(await run('top', '--from', '-1m', 'history'), /hang \(app.lua:3\)/);
  assert.match(await run('convert', '--worker', `${host.child.pid}`, 'history', '-'), /;hang /);
  assert.match(await run('record', '-o', '-', '-f', 'folded', 'history'), /;hang /);
  assert.ok(JSON.parse(await run('diff', '--json', 'history', segment)).rows.length > 0);
  await assertFails(command(directory, ['top', '--to', '-1h', 'history']), 1, /nothing of that window; its directory goes from/);
  await assertFails(command(directory, ['top', '.']), 1, /has no segments/);
  const [request] = JSON.parse(await run('requests', '--json', 'history'));
  assert.deepEqual([request.labels.route, request.running], ['stuck', true]);
  assert.match(await run('top', '--request', `${request.id}`, 'history'), /hang /);

  const viewing = command(directory, ['view', 'history']);
  t.after(() => viewing.child.kill('SIGKILL'));
  const viewer = {url: new URL(await until(() => viewing.output.stdout.trim())).origin};
  const successor = await startHost(t, `assert(ljprof.history.start({dir = '${history}', clock = 'wall'}))
    assert(ljprof.requests.start()) print('ready') ${OBEDIENT}`);
  await successor.line();
  const total = foldedCount(await run('convert', '--worker', `${host.child.pid}`, 'history', '-'));
  for (const server of [viewer, successor]) {
    assert.equal(foldedCount((await get(server, `/profile/history?format=folded&label=worker:${host.child.pid}`)).text), total);
    assert.equal((await get(server, '/profile/memory/history')).json[0].pid, host.child.pid);
    const {json: [listed]} = await get(server, '/profile/requests');
    assert.match((await get(server, listed.downloads.folded)).text, /;hang /);
    assert.match(await run('top', '--request', `${listed.id}`, server.url), /hang /);
  }
});

test('the slow requests in a directory that an earlier version wrote are listed', async () => {
  assert.match(await succeeded(command(join(CHECKOUT, 'tests/fixtures/saved'), ['requests', '0.2-history'])), /route:stuck/);
});
