// Runs the installed `ljprof` command, and other programs, as a user would.
import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';

export const PREFIX = process.env.LJPROF_PREFIX;
export const CHECKOUT = fileURLToPath(new URL('../../', import.meta.url));

/** The environment with nothing that helps Lua find ljprof. */
export const BARE = Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^LUA_C?PATH$/.test(name)));

/** `ended` gives its {status, signal, stdout, stderr}. */
export function launch(directory, program, args, env = {}) {
  const child = spawn(program, args, {cwd: directory, env: {...BARE, ...env}});
  const output = {stdout: '', stderr: ''};
  for (const name of Object.keys(output)) child[name].on('data', (text) => { output[name] += text; });
  return {child, output, ended: once(child, 'close').then(([status, signal]) => ({status, signal, ...output}))};
}

export async function succeeded({ended}) {
  const result = await ended;
  assert.equal(result.status, 0, result.stdout + result.stderr);
  return result.stdout;
}

export const command = (directory, args, env = {}) =>
  launch(directory, join(PREFIX, 'bin/ljprof'), args, {LJPROF_LUA: process.env.LJPROF_HOST, ...env});

export async function assertFails({ended}, status, cause) {
  const result = await ended;
  assert.match(result.stderr, cause);
  assert.equal(result.status, status);
}
