// Runs examples/nginx on the unpacked nginx, with free ports, and drives it with wrk.
import assert from 'node:assert/strict';
import {execFile, spawn} from 'node:child_process';
import {once} from 'node:events';
import {cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {createServer} from 'node:net';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {promisify} from 'node:util';

import {get, until} from '../http/client.mjs';

const ROOT = join(process.env.LJPROF_HOSTS_DIR, 'nginx');
const PAUSE_MS = 100;

async function freePorts(count) {
  const servers = Array.from({length: count}, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

function adapt(text, [port, profilerPort], directory, {workerCount, initByLua, locations, http, start}) {
  // By default these lie under /var, where only an installed nginx has directories.
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path temp;`);
  const init = initByLua ? `init_by_lua_block { ${initByLua} }` : '';
  return (process.getuid() === 0 ? 'user root;' : '') + text
    .replaceAll('/usr/lib/nginx', `${ROOT}$&`)
    .replace('worker_processes 4', `worker_processes ${workerCount}`)
    .replace("6060, group = '/tmp/", `${profilerPort}, group = '${directory}/`)
    .replace('assert(ljprof.history.start())', (usual) => start ?? usual)
    .replace(':8080', `:${port}`)
    .replace('http {', `$& ${temporary.join(' ')} ${init} ${http}`)
    .replace('location ', (first) => `${locations} ${first}`);
}

/**
 * `initByLua` is Lua for the master process, and `http` and `locations` more of the configuration.
 * `start` is Lua in place of a worker's start of the history.
 * Under a `tracer`, which is a program, nginx is a single process.
 */
export async function startNginx(t, options = {}) {
  const {workerCount = 2, initByLua = '', locations = '', http = '', start, tracer = '', env = {}} = options;
  const directory = mkdtempSync(join(tmpdir(), 'ljprof-'));
  cpSync(new URL('../../examples', import.meta.url), directory, {recursive: true});
  const prefix = join(directory, 'nginx');
  const ports = await freePorts(2);
  const configuration = join(prefix, 'nginx.conf');
  const example = readFileSync(configuration, 'utf8');
  writeFileSync(configuration, adapt(example, ports, directory, {workerCount, initByLua, locations, http, start}));
  writeFileSync(join(prefix, 'pause.lua'), `function delay() return ${PAUSE_MS} end`);

  const command = [join(ROOT, 'usr/sbin/nginx'), '-p', prefix, '-c', configuration, '-e', 'stderr'];
  const [program, ...args] = tracer ? [tracer, ...command, '-g', 'master_process off;'] : command;
  const child = spawn(program, args, {env: {
    ...process.env,
    ...env,
    LD_LIBRARY_PATH: join(ROOT, 'usr/lib/x86_64-linux-gnu'),
    LUA_PATH: `${ROOT}/usr/share/lua/5.1/?.lua;${process.env.LUA_PATH}`,
  }});
  const exited = once(child, 'close');
  let log = '';
  child.stderr.on('data', (text) => { log += text; });
  t.after(async () => {
    child.kill('SIGTERM');
    await exited;
    rmSync(directory, {recursive: true, force: true});
  });

  const [site, profiler] = ports.map((port) => ({url: `http://127.0.0.1:${port}`, port, directory}));
  const listWorkers = async () => (await get(profiler, '/profile/workers')).json.map(({pid}) => pid);
  /** Waits until all the workers that are not among `former` have joined. No call may fail. */
  const workers = (former = []) => until(async () => {
    const fresh = (await listWorkers()).filter((pid) => !former.includes(pid));
    return fresh.length === workerCount && fresh;
  });

  async function load(seconds, {path = '/search?q=ketle', flags = ['-c8', '-s', 'pause.lua']} = {}) {
    const {stdout} = await promisify(execFile)(
      'wrk', ['-t1', `-d${seconds}s`, '--timeout', '30s', ...flags, site.url + path], {cwd: prefix, signal: t.signal});
    const failures = stdout.match(/(?<=Socket errors:|3xx responses:).*/g)?.join().match(/\d+/g) ?? [];
    return {
      requests: Number(stdout.match(/(\d+) requests in/)[1]),
      failed: failures.reduce((sum, count) => sum + Number(count), 0),
    };
  }

  /** Gives the pids of the former workers, once new ones answer in their place. */
  async function reload() {
    const former = await workers();
    child.kill('SIGHUP');
    await until(async () => {
      // The port closes for a moment if the new workers are slow to come.
      const pids = await listWorkers().catch(() => []);
      return pids.length === former.length && !pids.some((pid) => former.includes(pid));
    });
    return former;
  }

  await until(() => {
    assert.equal(child.exitCode, null, log);
    return listWorkers().catch(() => false);
  });
  await workers();
  return {child, exited, site, profiler, workers, listWorkers, load, reload, errors: () => log};
}
