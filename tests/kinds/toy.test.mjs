// A copy of the module with one more folder and one more row has one more kind, everywhere.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {appendFileSync, cpSync, mkdtempSync, rmSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {after, test} from 'node:test';
import {fileURLToPath} from 'node:url';

import {ask, assertRefused, foldedCount, get, until} from '../http/client.mjs';
import {OBEDIENT, startHost} from '../http/host.mjs';

const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const copy = mkdtempSync(join(tmpdir(), 'ljprof-'));
after(() => rmSync(copy, {recursive: true, force: true}));

for (const name of ['CMakeLists.txt', 'cmake', 'include', 'module', 'web']) {
  cpSync(join(ROOT, name), join(copy, name), {recursive: true});
}
cpSync(join(ROOT, 'tests/kinds/toy'), join(copy, 'module/sources/toy'), {recursive: true});
appendFileSync(join(copy, 'module/analysis/profile/kinds.def'), 'KIND(TOY, toy, 1)\n');
// Without optimization, which would take most of the time.
execFileSync('cmake', ['-B', 'build', '-DCMAKE_BUILD_TYPE=None'], {cwd: copy});
execFileSync('cmake', ['--build', 'build', '--target', 'core'], {cwd: copy});
process.env.LUA_CPATH = `${copy}/build/lib/?.so;;`;

const folded = async (host, query = '') => (await get(host, `/profile/toy?format=folded&${query}`)).text;
const untilSampled = (host) => until(async () => await host.evaluate('ljprof.toy.report().samples > 0') === 'true');

test('from Lua', async (t) => {
  const host = await startHost(t);
  assert.match(await host.evaluate('ljprof.toy.start({each = 0})'), /option 'each' is 0/);
  assert.equal(await host.evaluate('ljprof.toy.start({each = 7})'), 'true');
  await untilSampled(host);
  assert.equal(await host.evaluate('ljprof.toy.stop(), ljprof.toy.report().origin'), 'true\ttoy');
  const samples = Number(await host.evaluate('ljprof.toy.report().samples'));
  assert.equal(samples % 7, 0);
  assert.equal(await host.evaluate("ljprof.toy.dump({format = 'folded'}):sub(1, -2)"), `play (toy:1) ${samples}`);
});

test('over HTTP, where it resumes', async (t) => {
  const host = await startHost(t);
  assertRefused(await ask(host, '/profile/toy'), 409, /toy\/start/);
  const {json} = await get(host, '/profile/toy/start?each=7');
  assert.equal(json.downloads.folded, '/profile/toy?format=folded');
  assertRefused(await ask(host, '/profile/toy/start'), 409, /toy is running already/);
  await untilSampled(host);
  const before = (await get(host, '/profile/toy/stop')).json.samples;
  assert.equal(foldedCount(await folded(host)), before);
  assert.ok((await get(host, '/profile/toy/start')).json.samples >= before);
  assert.equal(await until(async () => foldedCount(await folded(host)) - before) % 7, 0);
});

test('in a group, with a member that joins and one that exits', async (t) => {
  const options = `{port = 0, group = '${copy}/group'}`;
  const first = await startHost(t, OBEDIENT, options);
  await get(first, '/profile/toy/start?each=7');
  const second = await startHost(t, OBEDIENT, options);
  await until(async () => await second.evaluate('(ljprof.toy.report() or {}).running') === 'true');
  await Promise.all([first, second].map(untilSampled));
  const {samples} = (await get(first, '/profile/toy/stop')).json;
  const own = await Promise.all([first, second].map(async (host) => +await host.evaluate('ljprof.toy.report().samples')));
  assert.equal(samples, own[0] + own[1]);
  assert.equal(own[1] % 7, 0);
  first.child.stdin.end();
  await first.exited;
  assert.equal(foldedCount(await folded(second)), samples);
  assert.equal(foldedCount(await folded(second, `label=worker:${first.child.pid}`)), own[0]);
});

test('in the role', async (t) => {
  const host = await startHost(t, `server:close() rawset(_G, 'role', require('roles.ljprof')) ${OBEDIENT}`);
  assert.match(await host.evaluate('pcall(role.validate, {toy = {each = 0}})'), /toy: option 'each'/);
  await host.evaluate('role.apply({port = 0, toy = {each = 7}})');
  await untilSampled(host);
  assert.equal(await host.evaluate('role.stop(), ljprof.toy.report().running'), 'nil\tfalse');
});
