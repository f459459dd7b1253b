// Runs examples/nginx on the unpacked nginx, with free ports, and drives it with wrk.
import assert from 'node:assert/strict';
import {execFile, spawn} from 'node:child_process';
import {once} from 'node:events';
import {cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {createServer} from 'node:net';
import {tmpdir} from 'node:os';
import {join} from 'node:path';
import {promisify} from 'node:util';

import {report, until} from '../http/client.mjs';

const ROOT = join(process.env.LJPROF_HOSTS_DIR, 'nginx');
const PAUSE_MS = 100;

async function freePorts(count) {
  const servers = Array.from({length: count}, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

function adapt(text, [port, ...workerPorts], initByLua) {
  // By default these lie under /var, where only an installed nginx has folders.
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path temp;`);
  const init = initByLua ? `init_by_lua_block { ${initByLua} }` : '';
  return (process.getuid() === 0 ? 'user root;' : '') + text
    .replaceAll('/usr/lib/nginx', `${ROOT}$&`)
    .replace('6060 + ngx.worker.id()', `({${workerPorts}})[ngx.worker.id() + 1]`)
    .replace(':8080', `:${port}`)
    .replace('http {', `$& ${temporary.join(' ')} ${init}`);
}

/** `initByLua` is Lua for the master process. */
export async function startNginx(t, initByLua = '') {
  const folder = mkdtempSync(join(tmpdir(), 'ljprof-'));
  cpSync(new URL('../../examples', import.meta.url), folder, {recursive: true});
  const prefix = join(folder, 'nginx');
  const ports = await freePorts(3);
  const configuration = join(prefix, 'nginx.conf');
  writeFileSync(configuration, adapt(readFileSync(configuration, 'utf8'), ports, initByLua));
  writeFileSync(join(prefix, 'pause.lua'), `function delay() return ${PAUSE_MS} end`);

  const child = spawn(join(ROOT, 'usr/sbin/nginx'), ['-p', prefix, '-c', configuration, '-e', 'stderr'], {env: {
    ...process.env,
    LD_LIBRARY_PATH: join(ROOT, 'usr/lib/x86_64-linux-gnu'),
    LUA_PATH: `${ROOT}/usr/share/lua/5.1/?.lua;${process.env.LUA_PATH}`,
  }});
  const exited = once(child, 'close');
  let log = '';
  child.stderr.on('data', (text) => { log += text; });
  t.after(async () => {
    child.kill('SIGTERM');
    await exited;
    rmSync(folder, {recursive: true, force: true});
  });

  const profilers = ports.slice(1).map((port) => ({url: `http://127.0.0.1:${port}`, port}));
  /** Waits until each port is served by a worker that is not among `former`. */
  const workers = (former = []) => Promise.all(profilers.map((profiler) => until(async () => {
    assert.equal(child.exitCode, null, log);
    const {pid} = await report(profiler).catch(() => ({}));
    return !former.includes(pid) && pid;
  })));

  async function load(seconds, ...flags) {
    const {stdout} = await promisify(execFile)('wrk', [
      '-t1', '-c8', `-d${seconds}s`, '--timeout', '30s', '-s', 'pause.lua', ...flags,
      `http://127.0.0.1:${ports[0]}/search?q=ketle`], {cwd: prefix, signal: t.signal});
    const failures = stdout.match(/(?<=Socket errors:|3xx responses:).*/g)?.join().match(/\d+/g) ?? [];
    return {
      requests: Number(stdout.match(/(\d+) requests in/)[1]),
      failed: failures.reduce((sum, count) => sum + Number(count), 0),
    };
  }

  await workers();
  return {child, exited, profilers, workers, load, errors: () => log};
}
