// The command on retained and native memory.
import assert from 'node:assert/strict';
import test from 'node:test';
import {LEAKS, startPreloaded} from '../browser/leaks.mjs';
import {get} from '../http/client.mjs';
import {startHost} from '../http/host.mjs';
import {assertFails, command, succeeded} from './command.mjs';

const MIB = 2 ** 20;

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
  assert.ok(first.significant && Math.abs(first.change_bytes / (64 * MIB) - 1) < 0.05, JSON.stringify(first));
  await succeeded(ljprof('record', '--heap', 'retained', '-o', 'held.pb.gz', host.url));
  await assertFails(ljprof('diff', 'before.pb.gz', 'held.pb.gz'), 1, /native memory cannot be compared with one of retained/);
});
