// One incident of each kind, shared among the hosts. incidents.test.mjs has all of them on every host.
import {test} from 'node:test';

import {isTarantool} from '../http/host.mjs';
import {INCIDENTS, argumentsFor} from './incidents.mjs';
import {assertNames, diagnose, isNginx, startServer} from './servers.mjs';

const OF_INTERPRETERS = isTarantool ? ['garbage', 'slow_upstream'] : ['linear_search', 'closure', 'sessions'];
const NAMES = isNginx ? ['blocking_driver', 'cache_miss', 'lone_worker'] : OF_INTERPRETERS;

for (const incident of INCIDENTS.filter(({name}) => NAMES.includes(name))) {
  test(`${incident.name} is a finding of the kind ${incident.kind}`, async (t) => {
    const server = await startServer(t, incident.name, incident);
    assertNames(await diagnose(server, ...argumentsFor(incident, server, 3)), incident);
  });
}
