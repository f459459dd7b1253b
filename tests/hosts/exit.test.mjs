// Every way in which a host ends while it samples, streams to a file, serves and is scraped.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {get, openScrape, report, until, untilSampled} from '../http/client.mjs';
import {BUSY, isTarantool, startHost} from '../http/host.mjs';
import {readStreamed} from './profiling.mjs';

const options = {timeout: 120000};

const STREAMING = `
  assert(ljprof.start({interval = 0.1, path = 'out.bin'}))
  while ljprof.report().samples < 20 do for i = 1, 1e4 do tostring(i) end end`;

async function startStreaming(t, rest) {
  const host = await startHost(t, `${STREAMING} print('sampled') ${rest}`);
  await host.line();
  await openScrape(t, host);
  return host;
}

function assertComplete(host) {
  const {samples, isComplete} = readStreamed(host);
  assert.ok(samples >= 20 && isComplete);
}

const ENDINGS = {
  'return': 0,
  "error('the end')": 1,
  'os.exit(3)': 3,
  'os.exit(4, true)': 4,
  'coroutine.wrap(os.exit)(5)': 5,
  "local ffi = require('ffi') ffi.cdef('void exit(int);') ffi.C.exit(6)": 6,
};

for (const [ending, status] of Object.entries(ENDINGS)) {
  test(ending, options, async (t) => {
    const host = await startStreaming(t, `io.read() ${ending}`);
    host.child.stdin.end();
    assert.deepEqual(await host.exited, [status, null], host.errors());
    assertComplete(host);
  });
}

test('SIGTERM', options, async (t) => {
  const host = await startStreaming(t, isTarantool ? "require('fiber').create(require('fiber').sleep, 600)" : BUSY);
  host.child.kill('SIGTERM');
  assert.deepEqual(await host.exited, isTarantool ? [0, null] : [null, 'SIGTERM']);
  if (isTarantool) assertComplete(host);
});

test('SIGKILL leaves a file that reads', options, async (t) => {
  const host = await startStreaming(t, BUSY);
  await untilSampled(host, 100);
  const {samples} = await report(host);
  await until(() => readStreamed(host).samples >= samples);
  host.child.kill('SIGKILL');
  await host.exited;
  const file = readStreamed(host);
  assert.ok(file.samples >= samples && !file.isComplete);
});

test('an exit while names are being looked up', options, async (t) => {
  for (let i = 0; i < 8; i++) {
    const host = await startHost(t, `ljprof.start({interval = 0.1}) print('started')
      local deadline = os.clock() + 0.02 * ${i + 1}
      while os.clock() < deadline do tostring(math.random()) end
      os.exit(3)`);
    await host.line();
    const download = get(host, '/profile/download').catch(() => {});
    assert.deepEqual(await host.exited, [3, null], host.errors());
    await download;
  }
});
