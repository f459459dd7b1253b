// A server that is idle, or has time to spare, gets no finding.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {diagnose, startServer} from './servers.mjs';

const RUNS = 10;
const SECONDS = process.env.LJPROF_DIAGNOSIS_SECONDS ?? '2';

for (const [state, clients] of [['idle', 0], ['moderately loaded', 16]]) {
  test(`a server that is ${state} has no finding in ${RUNS} runs`, async (t) => {
    const server = await startServer(t, 'healthy', {clients, isMixed: true, workerCount: 2});
    for (let run = 0; run < RUNS; run++) {
      const diagnosis = await diagnose(server, '-d', SECONDS, server.url);
      assert.deepEqual(diagnosis.findings, []);
      assert.equal(diagnosis.busy >= 3, clients > 0, `${diagnosis.busy}% busy`);
      if (run === 0) t.diagnostic(`${diagnosis.busy}% busy; not checked: ${diagnosis.not_checked}`);
    }
  });
}
