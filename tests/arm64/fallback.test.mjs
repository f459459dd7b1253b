// Where the VM cannot be read, ljprof samples with jit.profile. ./dev arm64 runs this under QEMU.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {gunzipSync} from 'node:zlib';

import {ask, assertRefused, foldedCount, get, untilSampled} from '../http/client.mjs';
import {BUSY, runHost, startHost} from '../http/host.mjs';

const options = {timeout: 120000};
const FELL_BACK = /fell back to engine jit\.profile: .*x86-64/;

function assertMostlyIn(folded, frames) {
  const matching = folded.split('\n').filter((line) => line.includes(frames)).join('\n');
  assert.ok(foldedCount(matching) > 0.8 * foldedCount(folded), folded);
}

test('a profile from Lua falls back, says why, and names the compiled function', options, async (t) => {
  const host = runHost(t, `local function hot() local x = 0 for i = 1, 1e5 do x = x + i / 7 end return x end
    print(jit.arch)
    assert(ljprof.start())
    repeat for _ = 1, 50 do hot() end until ljprof.report().samples >= 50
    assert(ljprof.stop())
    print(ljprof.report().engine)
    print(table.concat(ljprof.report().warnings, ' '))
    print((ljprof.dump({format = 'folded'}):gsub('\\n', '\\t')))`);
  assert.equal(await host.line(), 'arm64');
  assert.equal(await host.line(), 'jit.profile');
  assert.match(await host.line(), FELL_BACK);
  assertMostlyIn((await host.line()).replaceAll('\t', '\n'), 'hot (app.lua:1)');
  assert.deepEqual(await host.exited, [0, null]);
});

test('the server gives the viewer and a profile, and refuses the async engine', options, async (t) => {
  const host = await startHost(t, `jit.off() ${BUSY}`);
  assert.match((await get(host, '/')).text, /<title>ljprof/);
  assertRefused(await ask(host, '/profile/start?engine=async'), 503, /x86-64/);
  assert.equal((await get(host, '/profile/start')).json.engine, 'jit.profile');
  await untilSampled(host, 50);
  const {json} = await get(host, '/profile/stop');
  assert.match(json.warnings.join('\n'), FELL_BACK);
  const {text} = await get(host, '/profile/download?format=folded');
  assert.equal(foldedCount(text), json.samples + json.overruns);
  assertMostlyIn(text, 'outer (app.lua:3);spin (app.lua:2)');
  assert.ok(gunzipSync((await get(host, '/profile/download')).bytes).includes('spin'));
});
