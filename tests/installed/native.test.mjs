// `ljprof run --heap native` preloads the installed malloc.so by itself.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {scratchDirectory} from '../http/host.mjs';
import {command} from './command.mjs';

const SCRIPT = `
local ffi = require('ffi')
ffi.cdef('void *leak_malloc(size_t size) asm("malloc");')
local function leak() for _ = 1, 3 do ffi.C.leak_malloc(2 ^ 25) end end
leak()
print(table.concat(arg, '|'), os.getenv('LD_PRELOAD'))
os.exit(3)`;

test("a script's leak is saved, and it keeps its arguments, its preloads and its status", async (t) => {
  const directory = scratchDirectory(t);
  writeFileSync(join(directory, 'app.lua'), SCRIPT);
  const {status, stdout, stderr} = await command(
    directory, ['run', '--heap', 'native', '-o', 'out.folded', 'app.lua', 'a b', ''], {LD_PRELOAD: 'libm.so.6'}).ended;
  assert.equal(status, 3, stderr);
  assert.match(stdout, /^a b\|\t\/.*\/ljprof\/malloc\.so:libm\.so\.6\n$/);
  assert.match(readFileSync(join(directory, 'out.folded'), 'utf8'), new RegExp(`;leak \\(.* ${3 * 2 ** 25}$`, 'm'));
});
