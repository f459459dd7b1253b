// Findings that rest on CPU time alone. A thread that waits for a core looks idle there, so this runs by itself.
import assert from 'node:assert/strict';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {get} from '../http/client.mjs';
import {INCIDENTS} from './incidents.mjs';
import {assertNames, diagnose, startServer} from './servers.mjs';

test('a history on the CPU clock gives the finding', async (t) => {
  const incident = INCIDENTS.find(({name}) => name === 'linear_search');
  const server = await startServer(t, incident.name);
  await get(server, '/profile/history/start');
  await sleep(2000);
  assertNames(await diagnose(server, '--from', '-1', server.url), incident);
});

test('a thread that is not sampled is named, with the way to its function', async (t) => {
  const server = await startServer(t, 'native_thread');
  const [finding] = (await diagnose(server, '-d', '2', server.url)).findings;
  assert.deepEqual([finding.kind, finding.thread, finding.function], ['thread', 'compressor', null]);
  assert.match(finding.advice, new RegExp(`--threads --pid ${server.pid}`));
});
