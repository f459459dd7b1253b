// Ctrl-C and SIGTERM end a command's sampling, and it gives what it has.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {get, runningScrapes, until} from '../http/client.mjs';
import {BUSY, scratchDirectory, startHost} from '../http/host.mjs';
import {command, succeeded} from './command.mjs';
import {ENDLESS, said, startTarget} from './outside.mjs';

const LONG = ['-d', '200'], FOLDED = ['-o', '-', '-f', 'folded'], LIMIT = {timeout: 60000};

/** Starts a command that would sample for minutes. */
async function begin(t, name, ...args) {
  const started = command(scratchDirectory(t), [name, ...LONG, ...args]);
  t.after(() => started.child.kill('SIGKILL'));
  await said(started, 'stderr', /for 200 s/);
  return started;
}

function interrupt(started, signal = 'SIGINT') {
  started.child.kill(signal);
  return succeeded(started);
}

const untilScraped = (host, query = '', options = {}) => until(async () =>
  (await get(host, `/profile/list${query}`, options)).json.some(({running, samples}) => running && samples > 5));

test('record, top and jit, of a server', LIMIT, async (t) => {
  const host = await startHost(t, `assert(ljprof.jit.start()) ${BUSY}`);
  for (const [signal, args, expected] of [
    ['SIGINT', ['record', ...FOLDED], /spin \(app/], ['SIGTERM', ['top'], /spin/], ['SIGINT', ['jit'], /traces/],
  ]) {
    const started = await begin(t, ...args, host.url);
    await untilScraped(host);
    assert.match(await interrupt(started, signal), expected);
    assert.deepEqual(await runningScrapes(host), []);
  }
});

test('a group and a server with TLS, at once', LIMIT, async (t) => {
  const [group, cert, key] = ['group', 'cert.pem', 'key.pem'].map((name) => join(scratchDirectory(t), name));
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes',
    '-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1', '-out', cert, '-keyout', key], {stdio: 'pipe'});
  const [first, second, secure] = await Promise.all([
    ['first', `group = '${group}'`], ['second', `group = '${group}'`], ['secure', `tls = {cert = '${cert}', key = '${key}'}`],
  ].map(([name, options]) => startHost(t, BUSY.replaceAll('spin', name), `{port = 0, ${options}}`)));
  const recording = await begin(t, 'record', ...FOLDED, '--cacert', cert, first.url, secure.url);
  for (const member of [first, second]) await untilScraped(member, `?worker=${member.child.pid}`);
  await untilScraped(secure, '', {ca: readFileSync(cert)});
  const folded = await interrupt(recording);
  for (const name of ['first', 'second', 'secure']) assert.ok(folded.includes(`${name} (app.lua`), name);
  assert.doesNotMatch(recording.output.stderr, /closed|no answer/);
});

test('record of a process, and diagnose of each kind of target', LIMIT, async (t) => {
  const {pid} = await startTarget(t, ENDLESS);
  const recording = await begin(t, 'record', ...FOLDED, '-i', '1', '--pid', pid);
  await sleep(500);
  assert.match(await interrupt(recording, 'SIGTERM'), /spin \(app/);
  const alone = await startHost(t);
  const member = await startHost(t, undefined, `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`);
  for (const target of [['--pid', pid], [alone.url], [member.url]]) {
    const watching = await begin(t, 'diagnose', '--json', ...target);
    await sleep(300);
    const {seconds} = JSON.parse(await interrupt(watching));
    assert.ok(seconds < 60, seconds);
  }
});

test('a second signal ends a command whose server does not answer', LIMIT, async (t) => {
  const host = await startHost(t, BUSY);
  const recording = await begin(t, 'record', host.url);
  host.child.kill('SIGSTOP');
  await until(() => !recording.child.kill('SIGINT'));
  assert.equal((await recording.ended).signal, 'SIGINT');
});
