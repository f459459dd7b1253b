// Drives threaded.c, a program with a VM on each of several threads.
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';

import {runHost} from '../http/host.mjs';

const LOAD = `dofile([[${fileURLToPath(new URL('threaded.lua', import.meta.url))}]])`;

export function runThreaded(t, program = join(process.env.LJPROF_BUILD, 'bin/threaded')) {
  process.env.LJPROF_HOST = program;
  const host = runHost(t, '');
  host.send = (...lines) => host.child.stdin.write(`${lines.join('\n')}\n`);
  /** Has a thread print a Lua expression. */
  host.on = (thread, expression) => {
    host.send(`${thread} print(${expression})`);
    return host.line();
  };
  /** Gives the thread a VM with threaded.lua. */
  host.load = (thread) => host.send(`${thread} ${LOAD}`);
  host.open = (thread, name) => {
    host.send(`open ${thread} ${name}`);
    host.load(thread);
  };
  host.attach = async (thread, name) => {
    host.open(thread, name);
    assert.equal(await host.on(thread, 'ljprof.attach()'), 'true');
  };
  host.serve = async (thread) => {
    host.url = await host.on(thread, 'assert(ljprof.serve({port = 0})).url');
    host.port = Number(new URL(host.url).port);
  };
  host.end = async (thread, ...orders) => {
    host.send(...orders.map((order) => `${thread} ${order}`), `join ${thread}`);
    assert.equal(await host.line(), 'joined');
  };
  return host;
}
