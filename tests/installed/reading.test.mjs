// ljprof top and diff, on profiles whose figures are known.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {LEAKS, startPreloaded} from '../browser/leaks.mjs';
import {get} from '../http/client.mjs';
import {scratchDirectory, startHost} from '../http/host.mjs';
import {assertFails, command, succeeded} from './command.mjs';

function directoryWith(t, files) {
  const directory = scratchDirectory(t);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  const ljprof = (...args) => command(directory, args);
  return {ljprof, json: async (...args) => JSON.parse(await succeeded(ljprof(...args, '--json')))};
}

const LOOP = '_start;main;nginx+0x10;ngx_process_events';
const HANDLE = `${LOOP};ngx_http_lua_run_thread;lua_resume;handle "é\\" (app.lua:3)`;
const SERVER = `${HANDLE};[compiled] 30
${HANDLE};libluajit.so+0x40;lua_pushlstring 10
${HANDLE};string.gsub;lj_cf_string_gsub;match 20
${HANDLE};[GC];lj_gc_step;gc_sweep 10
${HANDLE};walk (app.lua:9);walk (app.lua:9);lj_vm_ffi_call;deflate;libz.so+0x20 15
${LOOP};writev 10
${LOOP} 5
`;

test("top shows the application's view, or every frame", async (t) => {
  const {ljprof, json} = directoryWith(t, {'in.txt': SERVER});
  const {unit, total, rows} = await json('top', 'in.txt');
  assert.deepEqual([unit, total], ['seconds', 1]);
  assert.deepEqual(rows[0], {name: 'handle "é\\"', file: 'app.lua', line: 3, self: 40, total: 85, compiled: 75});
  assert.deepEqual(rows.slice(1).map((row) => `${row.name} ${row.self} ${row.total}`),
    ['string.gsub 20 20', 'deflate 15 15', '[GC] 10 10', 'writev 10 10', '[no Lua caller] 5 15', 'walk 0 15']);
  const native = (await json('top', '--native', 'in.txt')).rows;
  assert.deepEqual(new Set(native.map(({name}) => name)), new Set(SERVER.trim().split(/;| \d+(?:\n|$)/)
    .filter((name) => name && name !== '[compiled]').map((name) => name.replace(/ \(.*/, ''))));
  assert.equal(native.find(({name}) => name === '_start').total, 100);
  assert.match(await succeeded(ljprof('top', '-n1', 'in.txt')), /function\n +400 ms +40.0% +850 ms +85.0% {2}handle .*:3\)\n$/);
  assert.match(await succeeded(ljprof('top', '-n1', '--compiled', 'in.txt')), /compiled {2}function\n.*85.0% +75.0% {2}handle/);
  await assertFails(ljprof('top', '--lines', 'in.txt'), 0, /no current lines/);
  await assertFails(ljprof('top', '--by', 'route', 'in.txt'), 0, /there are no labels/);
  await assertFails(ljprof('top', '--json=yes', 'in.txt'), 2, /takes no value/);
});

test('top adds up by line and by label', async (t) => {
  const {ljprof, json} = directoryWith(t, {'app.lua': `local kept = {}
    local function fill(size)
      kept[#kept + 1] = ('x'):rep(size)
      kept[#kept + 1] = ('y'):rep(3 * size)
    end
    require('ljprof').with_labels({route = 'big'}, fill, 3e6)
    fill(1e6)`});
  await succeeded(ljprof('run', '--heap', 'allocated', '--every', '4096', 'app.lua'));
  const byLabel = await json('top', '--by', 'route', 'profile.pb.gz');
  assert.equal(byLabel.unit, 'bytes');
  assert.deepEqual(byLabel.rows.map(({name}) => name), ['big', '[no route]']);
  assert.equal(Math.round(byLabel.rows[0].self + byLabel.rows[1].self), 100);
  const {rows} = await json('top', '--lines', '--sort', 'total', 'profile.pb.gz');
  assert.deepEqual(rows.filter(({name}) => name === 'fill').map(({line}) => line), [4, 3]);
});

/** Folded text of a program whose lines have moved down by `shift`. */
const program = (prefix, shift, counts) => [['parse', 2], ['render', 9], ['anonymous', 20], ['anonymous', 21]]
  .map(([name, line], i) => counts[i] ? `handle (${prefix}/app.lua:${30 + shift});${name} (${prefix}/app.lua:${line + shift}) ${counts[i]}\n` : '')
  .join('');

test('diff matches moved functions, and fails only on growth that is large and real', async (t) => {
  const {ljprof, json} = directoryWith(t, {
    'before.txt': program('/v1', 0, [500, 250, 50, 200]),
    'same.txt': program('/opt/v2', 1, [1020, 490, 110, 380]),
    'doubled.txt': program('/opt/v2', 1, [500, 500, 50, 200]),
    'few.txt': program('/opt/v2', 1, [8, 8, 0, 4]),
    'empty.txt': 'main 0\n',
  });
  const {rows} = await json('diff', 'before.txt', 'doubled.txt');
  assert.deepEqual(rows[0], {name: 'render', file: '/opt/v2/app.lua', line: 10, before: 25, after: 40, change: 15, significant: true});
  assert.deepEqual(rows.slice(1).map((row) => `${row.name}:${row.line} ${row.change} ${row.significant}`),
    ['anonymous:21 -1 false', 'anonymous:22 -4 false', 'parse:3 -10 true']);
  assert.match(await succeeded(ljprof('diff', '-n2', 'before.txt', 'doubled.txt')), /\+15.0 \* {2}render .*\n.*-10.0 \* {2}parse .*\n$/);
  const gate = (points, after) => ljprof('diff', `--fail-over=${points}`, 'before.txt', after);
  await assertFails(gate(5, 'doubled.txt'), 3, /render .* has grown by 15.0 points/);
  await assertFails(gate(13, 'doubled.txt'), 3, /render/);
  await assertFails(gate(14, 'doubled.txt'), 0, /render .* may be chance/);
  await assertFails(gate(15, 'doubled.txt'), 0, /^(?![^]*grown)/);
  await assertFails(gate(5, 'same.txt'), 0, /^(?![^]*grown)/);
  await assertFails(gate(5, 'few.txt'), 0, /render .* may be chance/);
  await assertFails(gate(5, 'empty.txt'), 1, /empty.txt/);
  await assertFails(gate(-1, 'same.txt'), 2, /at least 0/);
  await assertFails(ljprof('diff', '-', '-'), 2, /only one input/);
  const piped = gate(5, '-');
  piped.child.stdin.end(program('/v1', 7, [500, 500, 50, 200]));
  await assertFails(piped, 3, /render/);
});

test('diff warns of different clocks, and refuses different measures', async (t) => {
  const {ljprof} = directoryWith(t, {'cpu.txt': SERVER, 'app.lua': `rawset(_G, 'kept', ('x'):rep(2^22)) os.execute('sleep 0.1')`});
  await succeeded(ljprof('run', '--clock', 'wall', '-i1', '-o', 'wall.pprof', 'app.lua'));
  await succeeded(ljprof('run', '--heap', 'live', '-o', 'heap.pprof', 'app.lua'));
  await assertFails(ljprof('diff', 'cpu.txt', 'wall.pprof'), 0, /baseline is of CPU time and the profile of wall time/);
  await assertFails(ljprof('diff', 'cpu.txt', 'heap.pprof'), 1, /time cannot be compared with one of live memory/);
});

test('top names who holds the memory, and diff what grew', async (t) => {
  const host = await startHost(t, LEAKS);
  const ljprof = (...words) => command(host.directory, words);
  await succeeded(ljprof('record', '--heap', 'retained', '--max-pause', '10s', '-o', 'before.pb.gz', host.url));
  const text = await succeeded(ljprof('top', 'before.pb.gz'));
  assert.match(text, /^\d+\.\d MiB retained\n.* holder\n +7\.\d MiB .* \[\*\] \(in _G\.steady\)\n/);
  assert.match(text, /^ +3\.\d MiB .* \[\*\] \(in app\.cache.*upvalue sessions\)$/m);
  assert.match(await succeeded(ljprof('top', '--by', 'type', '--heap', 'retained', host.url)), /type\n.* string\n/);
  assert.match(await succeeded(ljprof('convert', 'before.pb.gz', '-')), /^_G\.steady;\[\*\] \d{7}$/m);

  await host.evaluate('grow()');
  await succeeded(ljprof('record', '--heap', 'retained', '-o', 'after.pb.gz', host.url));
  assert.match(await succeeded(ljprof('diff', '--heap', 'retained', 'before.pb.gz', host.url)),
    /holder\n +3\.\d MiB +7\.\d MiB +\+3\.\d MiB +\[\*\] \(in app\.cache/);
  const {rows} = JSON.parse(await succeeded(ljprof('diff', '--json', 'before.pb.gz', 'after.pb.gz')));
  assert.ok(rows[0].significant && Math.abs(rows[0].change_bytes / 4e6 - 1) < 0.02, JSON.stringify(rows[0]));
  const steady = rows.find(({name, file}) => name === '[*]' && file === '_G.steady');
  assert.ok(steady.change < -5);
  assert.deepEqual([steady.change_bytes, steady.significant], [0, false]);
  await assertFails(ljprof('diff', '--fail-over', '10', 'before.pb.gz', 'after.pb.gz'), 3, /sessions\) has grown by \d\d\.\d% of/);
  // In this direction the steady table's share grows.
  await succeeded(ljprof('diff', '--fail-over', '5', 'after.pb.gz', 'before.pb.gz'));

  await assertFails(ljprof('top', '--heap', 'retained', '--max-pause', '0.001', host.url), 1, /--max-pause/);
  await assertFails(ljprof('top', '--max-pause', '1', host.url), 2, /needs --heap retained/);
  await assertFails(ljprof('top', '--heap', 'live', 'before.pb.gz'), 2, /has the view 'retained'/);
});

test('diff finds a native leak in bytes', async (t) => {
  const host = await startPreloaded(t);
  const ljprof = (...words) => command(host.directory, words);
  assert.equal((await get(host, '/profile/heap/start?native=true&every=65536')).status, 200);
  await succeeded(ljprof('record', '--heap', 'native', '-o', 'before.pb.gz', host.url));
  await host.evaluate('leak()');
  assert.match(await succeeded(ljprof('top', '--heap', 'native', host.url)), /^6\d\.\d MiB native[^]* leak \(app\.lua/);
  const {rows: [first]} = JSON.parse(await succeeded(ljprof('diff', '--json', '--heap', 'native', 'before.pb.gz', host.url)));
  assert.ok(first.name === 'leak' && first.significant && Math.abs(first.change_bytes / 2 ** 26 - 1) < 0.05, JSON.stringify(first));
  await succeeded(ljprof('record', '--heap', 'retained', '-o', 'held.pb.gz', host.url));
  await assertFails(ljprof('diff', 'before.pb.gz', 'held.pb.gz'), 1, /native memory cannot be compared with one of retained/);
});
