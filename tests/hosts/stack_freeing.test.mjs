// Calls before and after the shutdown triggers of a host that frees its signal stacks.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {test} from 'node:test';

const START = 'assert(ljprof.start({interval = 0.1}))';
const LATE_CALLS = [
  '', 'assert(ljprof.stop())', `assert(ljprof.stop()) ${START}`, 'assert(ljprof.stack())', 'assert(ljprof.attach())',
  'assert(ljprof.heap.start())', 'assert(ljprof.serve({port = 0}))', "ljprof.with_labels({at = 'exit'}, type, 1)",
];

for (const thread of ['main', 'thread']) {
  for (const late of LATE_CALLS) {
    test(`${thread}: ${late || 'no call'}`, () => {
      const {status, signal, stderr} = spawnSync(process.env.LJPROF_HOST, [thread, `ljprof = require('ljprof') ${START}`, late],
        {encoding: 'utf8', timeout: 60000});
      assert.deepEqual([status, signal], [0, null], stderr);
    });
  }
}
