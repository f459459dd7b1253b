// What a diagnosis can read, and what it leaves behind.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {ask, assertRefused, foldedCount, get, openConnection, until} from '../http/client.mjs';
import {assertFails, succeeded} from '../installed/command.mjs';
import {INCIDENTS} from './incidents.mjs';
import {assertNames, diagnose, runCommand, startServer} from './servers.mjs';

const incident = (wanted) => INCIDENTS.find(({name}) => name === wanted);
const SEARCH = incident('linear_search');
const kindsOf = ({not_checked: gaps}) => gaps.map((gap) => gap.split(':')[0]);

async function serve(t, name, options) {
  const server = await startServer(t, name, options);
  return {...server, port: Number(new URL(server.url).port)};
}

test('a kept profile, its file and the history give the finding, and say what they lack', async (t) => {
  const server = await serve(t, SEARCH.name);
  await get(server, '/profile/history/start?clock=wall');
  const {id} = (await get(server, '/profile/start?interval=2&clock=wall')).json;
  await sleep(3000);
  await get(server, '/profile/stop');
  const kept = (await get(server, `/profile/diagnosis?id=${id}`)).json;
  assertNames(kept, SEARCH);
  assert.deepEqual(kindsOf(kept), ['jit', 'waiting', 'slow', 'leak']);
  assert.match(kept.findings[0].evidence, new RegExp(`^/#id=${id}&selected=find_user`));

  writeFileSync(join(server.directory, 'saved.pb.gz'), (await get(server, '/profile/download')).bytes);
  const saved = await diagnose(server, 'saved.pb.gz');
  assertNames(saved, SEARCH);
  assert.ok(kindsOf(saved).includes('thread'));

  const past = await diagnose(server, '--from', '-1m', server.url);
  assertNames(past, SEARCH);
  assert.match(past.findings[0].evidence, /^\/#id=history&range=\d+-\d+&/);
});

test('the command prints sentences, and the evidence is a profile that has the function', async (t) => {
  const server = await serve(t, SEARCH.name);
  const text = await succeeded(runCommand(server, 'diagnose', '-d', '2', server.url));
  assert.match(text, /^1\. cpu: \d+% of CPU time is in find_user\s/);
  assert.match(text, /\n {3}Try: /);
  const [, id, part] = text.match(new RegExp(`See: ${server.url}/#id=evidence-(\\d+)-(\\w+)&`));
  const folded = (await get(server, `/profile/diagnosis/download?id=${id}&part=${part}&format=folded`)).text;
  assert.ok(foldedCount(folded.split('\n').filter((line) => line.includes('find_user')).join('\n')) > foldedCount(folded) / 2);
  assertRefused(await ask(server, '/profile/diagnosis/download?id=77'), 404, /no evidence 'time' of diagnosis 77/);
});

test('too few samples are said to be too few', async (t) => {
  const server = await serve(t, SEARCH.name);
  const {id} = (await get(server, '/profile/start?interval=200')).json;
  await sleep(1000);
  await get(server, '/profile/stop');
  const {findings, not_checked: gaps} = (await get(server, `/profile/diagnosis?id=${id}`)).json;
  assert.deepEqual(findings, []);
  assert.match(gaps.join('\n'), /^cpu: too few samples/m);
  assert.match(gaps.join('\n'), /^blocked: the profile has only CPU time/m);
});

test('a process without ljprof is diagnosed by its pid', async (t) => {
  const server = await startServer(t, SEARCH.name, {isUnprepared: true});
  const diagnosis = await diagnose(server, '-d', '4', '--pid', server.pid);
  assertNames(diagnosis, SEARCH);
  assert.deepEqual(kindsOf(diagnosis), ['jit', 'waiting', 'slow']);
});

test('a snapshot is suggested, and taken only when asked for', async (t) => {
  const server = await serve(t, 'sessions');
  const [plain] = (await diagnose(server, '-d', '2', server.url)).findings;
  assert.match(plain.advice, /--snapshot/);
  assert.doesNotMatch(plain.summary, /held by/);
  assert.match((await diagnose(server, '-d', '1', '--snapshot', server.url)).findings[0].summary, /held by .*sessions/);
});

test('every source is left as it was found, also by a client that goes away', async (t) => {
  const server = await serve(t, 'closure');
  const sources = async () => ({
    profiles: (await get(server, '/profile/list')).json.map(({id, origin, running}) => [id, origin, running]),
    compiler: await ask(server, '/profile/jit').then(({status, json}) => [status, json.running]),
  });
  const samples = async () => (await get(server, '/metrics')).text.match(/^ljprof_samples_total\S* (\d+)/m)[1];
  const untouched = await sources();
  const client = await openConnection(t, server, 'GET /profile/diagnosis?seconds=300 HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await until(async () => await samples() > 0);
  assert.deepEqual(await sources(), untouched);
  client.socket.destroy();
  await until(async () => {
    const before = await samples();
    await sleep(300);
    return await samples() === before;
  });
  assert.deepEqual(await sources(), untouched);

  for (const source of ['', 'heap/', 'requests/', 'jit/']) await get(server, `/profile/${source}start`);
  const running = await sources();
  assertNames((await get(server, '/profile/diagnosis?seconds=2')).json, incident('closure'));
  assert.deepEqual(await sources(), running);
  assert.equal((await get(server, '/profile/report')).json.interval, 10);
});

test('options that make no sense are refused', async (t) => {
  const server = await serve(t, 'healthy', {clients: 0});
  assertRefused(await ask(server, '/profile/diagnosis?seconds=601'), 400, /seconds/);
  assertRefused(await ask(server, '/profile/diagnosis?seconds=1&id=1'), 400, /only one of/);
  await assertFails(runCommand(server, 'diagnose', '--snapshot', 'file.pb.gz'), 2, /needs a server/);
  await assertFails(runCommand(server, 'diagnose', 'missing.pb.gz'), 1, /missing\.pb\.gz/);
});
