// The real perf names compiled Lua code.
import assert from 'node:assert/strict';
import {rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {scratchDirectory} from '../http/host.mjs';
import {launch, succeeded} from './command.mjs';

// `before` is compiled ahead of the start, and `after` takes its address after a flush.
// Turning the compiler on resets its counters. Otherwise what the host ran at start-up could make other
// code hot, which would then be trace 1.
const SCRIPT = `local function before(n)
  local x = 0
  for i = 1, n do x = bit.bxor(x * 3, i) end
end
local function after(n)
  local x = 0
  for i = 1, n do x = bit.bxor(x * 5, i) end
end
jit.off() jit.flush() jit.on()
before(1000)
require('jit.v').on('verbose.txt')
if ... then assert(require('ljprof').jitdump.start({map = true})) end
before(4e7)
jit.off() jit.flush() jit.on()
after(4e7)
require('jit.v').off()
print(io.open('/proc/self/stat'):read('*n'), io.open('verbose.txt'):read('*a'))`;

test('perf inject --jit names what perf alone leaves as addresses', async (t) => {
  const directory = scratchDirectory(t);
  writeFileSync(join(directory, 'app.lua'), SCRIPT);
  const {LUA_PATH, LUA_CPATH, LJPROF_HOST} = process.env;
  const perf = (...args) => launch(directory, 'perf', args, {LUA_PATH, LUA_CPATH, HOME: directory});
  const record = (...args) => perf('record', '-q', '-k', 'mono', '-e', 'cpu-clock:u', '-o', 'perf.data', ...args);
  const report = (file, order = 'sym') => succeeded(perf('report', '-q', '--stdio', '-i', file, '--sort', order));

  const trial = await record('true').ended;
  if (trial.status !== 0 && /perf_event_paranoid|No permission|not permitted|sys_perf_event_open/.test(trial.stderr)) {
    console.error(`SKIPPED: this kernel forbids perf:\n${trial.stderr}`);
    return t.skip('this kernel forbids perf');
  }
  await succeeded(record(LJPROF_HOST, 'app.lua'));
  assert.match(await report('perf.data'), /^ +\d+\.\d+% +\[\.\] 0x[0-9a-f]+/);

  const output = await succeeded(record(LJPROF_HOST, 'app.lua', 'describe'));
  const map = `/tmp/perf-${parseInt(output)}.map`;
  t.after(() => rmSync(map, {force: true}));
  assert.match(output, /TRACE +\d+ app.lua:7 loop/);
  assert.match(await report('perf.data'), /\] after \(app.lua:5\)/);
  rmSync(map);
  await succeeded(perf('inject', '--jit', '-i', 'perf.data', '-o', 'named.data'));
  const named = await report('named.data');
  assert.match(named, /^ +[2-7]\d\.\d+% +\[\.\] before \(app.lua:1\) \[trace 1\]/m);
  assert.match(named, /^ +[2-7]\d\.\d+% +\[\.\] after \(app.lua:5\) \[trace 1\]/m);
  assert.match(await report('named.data', 'srcline'), /app.lua:7/);
});
