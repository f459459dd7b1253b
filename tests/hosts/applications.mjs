// Starts Tarantool and the embedding program. Like startNginx(), each gives `profiler`, a client for
// ljprof's port, and `load(seconds)`, which resolves to the counts {requests, failed}.
import {execFile} from 'node:child_process';
import {join} from 'node:path';
import {fileURLToPath} from 'node:url';
import {promisify} from 'node:util';

import {startHost} from '../http/host.mjs';

const TARANTOOL = process.env.LJPROF_HOST;
const EMBEDDER = join(process.env.LJPROF_BUILD, 'bin/embedder');

const pathOf = (name) => fileURLToPath(new URL(name, import.meta.url));

async function startOn(t, program, script, {lua = '', preload} = {}) {
  process.env.LJPROF_HOST = program;
  if (preload) process.env.LD_PRELOAD = preload;
  // It spawns before its first wait, so no other process gets these variables.
  const starting = startHost(t, `${lua} dofile([[${pathOf(script)}]]) print('ready')`);
  if (preload) delete process.env.LD_PRELOAD;
  const host = await starting;
  await host.line();
  return {...host, profiler: host};
}

function parseCounts(line) {
  const [requests, failed] = line.split(' ').map(Number);
  return {requests, failed};
}

export async function startBank(t, options) {
  const host = await startOn(t, TARANTOOL, 'bank.lua', options);
  async function load(seconds) {
    const {stdout, stderr} = await promisify(execFile)(
      TARANTOOL, [pathOf('bank_clients.lua'), seconds], {cwd: host.directory, signal: t.signal});
    process.stderr.write(stderr);
    return parseCounts(stdout);
  }
  return {...host, load};
}

export async function startEmbedder(t, options) {
  const host = await startOn(t, EMBEDDER, 'embedded.lua', options);
  const send = (command) => host.child.stdin.write(`${command}\n`);
  async function load(seconds, restMs = 10) {
    send(`work ${seconds} ${restMs}`);
    return parseCounts(await host.line());
  }
  return {...host, send, load};
}
