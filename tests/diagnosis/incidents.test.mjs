// Every incident on this host, as it is and after the advised change.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {INCIDENTS, argumentsFor} from './incidents.mjs';
import {assertNames, diagnose, startServer} from './servers.mjs';

const SECONDS = Number(process.env.LJPROF_DIAGNOSIS_SECONDS ?? 3);

for (const incident of INCIDENTS) {
  test(`${incident.name} is a finding of the kind ${incident.kind}`, async (t) => {
    const server = await startServer(t, incident.name, incident);
    const diagnosis = await diagnose(server, ...argumentsFor(incident, server, SECONDS));
    assertNames(diagnosis, incident);
    t.diagnostic(diagnosis.findings[0].summary);
  });

  test(`${incident.name} has no finding once it is fixed`, async (t) => {
    const server = await startServer(t, incident.name, {...incident, isFixed: true});
    assert.deepEqual((await diagnose(server, ...argumentsFor(incident, server, SECONDS))).findings, []);
  });
}
