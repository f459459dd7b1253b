// Starts processes that have not loaded ljprof, and reads them with --pid.
import {chmodSync, cpSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';

import {foldedCount, until} from '../http/client.mjs';
import {scratchDirectory} from '../http/host.mjs';
import {PREFIX, command, launch, succeeded} from './command.mjs';

export const HOST = process.env.LJPROF_HOST;
export const IS_ROOT = process.getuid() === 0;
export const NOBODY = IS_ROOT ? ['setpriv', '--reuid=65534', '--regid=65534', '--clear-groups'] : [];

/** One trace that never exits, so no hook of the VM would ever run. */
export const ENDLESS = `
local function spin() local x = 0 while true do x = x + 1 end end
local function outer() print('ready') spin() end
outer()`;

export function openDirectory(t) {
  const directory = scratchDirectory(t);
  chmodSync(directory, 0o777);
  return directory;
}

export const said = ({child, output}, stream, pattern) => until(() => {
  if (pattern.test(output[stream])) return true;
  if (child.exitCode !== null && child[stream].readableEnded) throw new Error(`it ended: ${output.stderr}`);
  return false;
});

export function start(t, directory, [program, ...args], env) {
  const started = launch(directory, program, args, env);
  t.after(() => started.child.kill('SIGKILL'));
  return {...started, directory, pid: String(started.child.pid)};
}

/** Runs `script` as app.lua with the `words`, until it prints 'ready'. */
export async function startTarget(t, script, {words = [HOST], directory = openDirectory(t), env} = {}) {
  writeFileSync(join(directory, 'app.lua'), `io.stdout:setvbuf('line') local ffi = require('ffi') ${script}`);
  const target = start(t, directory, [...words, 'app.lua'], env);
  await said(target, 'stdout', /ready/);
  return target;
}

export const ask = (target, name, ...args) => command(target.directory, [name, '--pid', target.pid, ...args]);
export const stackOf = (target, ...args) => succeeded(ask(target, 'stack', ...args));
export const record = (target, ...args) => ask(target, 'record', '-o', '-', '-f', 'folded', ...args);

/** Records until the target ends. */
export async function startRecording(t, target, ...args) {
  const recording = record(target, '-d', '250', '-i', '1', ...args);
  t.after(() => recording.child.kill('SIGKILL'));
  await said(recording, 'stderr', /recording process/);
  return recording;
}

export const countOf = (folded, pattern) => foldedCount(folded.split('\n').filter((line) => pattern.test(line)).join('\n'));

/** The command, where any user can run it. */
export function publicCommand(t) {
  const prefix = openDirectory(t);
  cpSync(PREFIX, prefix, {recursive: true});
  return join(prefix, 'bin/ljprof');
}
