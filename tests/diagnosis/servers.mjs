// Runs an incident under load on the host in LJPROF_HOST, which may be `nginx`, and diagnoses it.
import assert from 'node:assert/strict';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';
import {fileURLToPath} from 'node:url';

import {startNginx} from '../hosts/nginx.mjs';
import {isTarantool, scratchDirectory} from '../http/host.mjs';
import {command, succeeded} from '../installed/command.mjs';
import {HOST, said, start} from '../installed/outside.mjs';

const HERE = fileURLToPath(new URL('.', import.meta.url));
/** For the compiler to settle, and for caches to fill. */
const WARM_UP_MS = 500;

export const isNginx = HOST === 'nginx';

async function startOnNginx(t, env, workerCount) {
  const nginx = await startNginx(t, {
    workerCount,
    initByLua: `package.path = '${HERE}?.lua;' .. package.path`,
    start: `local env = {${Object.entries(env).map(([name, value]) => `${name} = '${value}'`)}}
      package.loaded.page = require('application').load({sleep = ngx.sleep, is_first_worker = ngx.worker.id() == 0,
        spawn = function(body) ngx.timer.at(0, body) end}, function(name) return env[name] end)`,
    locations: 'location /page { content_by_lua_block { package.loaded.page() } }',
  });
  const {directory} = nginx.site;
  writeFileSync(join(directory, 'think.lua'), 'function delay() return 5 end');
  if (env.LJPROF_CLIENTS > 0) {
    start(t, directory, ['wrk', '-t1', `-c${env.LJPROF_CLIENTS}`, '-d300s', '-s', 'think.lua', `${nginx.site.url}/page`]);
  }
  return {url: nginx.profiler.url, directory, pid: String((await nginx.workers())[0])};
}

async function startOnInterpreter(t, given) {
  const env = {...given, LUA_PATH: `${HERE}?.lua;${process.env.LUA_PATH}`, LUA_CPATH: process.env.LUA_CPATH};
  const script = join(HERE, isTarantool ? 'tarantool_server.lua' : 'luajit_server.lua');
  const server = start(t, scratchDirectory(t), [HOST, script], env);
  await said(server, 'stdout', /\n/);
  if (isTarantool) start(t, server.directory, [HOST, script, 'clients'], env);
  return {...server, url: server.output.stdout.trim()};
}

/** Gives the `url` of ljprof, the `pid` of the process that runs Lua, and a `directory`. */
export async function startServer(t, name, {isFixed, isMixed, isUnprepared, clients = 4, workerCount = 1} = {}) {
  const switches = Object.entries({LJPROF_FIXED: isFixed, LJPROF_MIXED: isMixed, LJPROF_UNPREPARED: isUnprepared});
  const env = {LJPROF_INCIDENT: name, LJPROF_CLIENTS: clients, ...Object.fromEntries(switches.filter(([, isOn]) => isOn))};
  const server = await (isNginx ? startOnNginx(t, env, workerCount) : startOnInterpreter(t, env));
  await sleep(WARM_UP_MS);
  return server;
}

export const runCommand = ({directory}, ...args) => command(directory, args, isNginx ? {LJPROF_LUA: 'luajit'} : {});

export const diagnose = async (server, ...args) =>
  JSON.parse(await succeeded(runCommand(server, 'diagnose', '--json', ...args)));

/** The first finding must be of that kind and function, and on the line that the incident marks with `-- here`. */
export function assertNames(diagnosis, {name, kind, culprit}) {
  const [first] = diagnosis.findings;
  const whole = JSON.stringify(diagnosis, null, 1);
  assert.deepEqual([first?.kind, first?.function], [kind, culprit], whole);
  assert.ok(first.summary.includes(culprit) && first.share > 0 && first.share <= 100 && first.advice, whole);
  const lines = readFileSync(join(HERE, 'incidents', `${name}.lua`), 'utf8').split('\n');
  const line = lines.findIndex((text) => text.endsWith('-- here')) + 1;
  if (line > 0) assert.ok(first.file.endsWith(`incidents/${name}.lua`) && first.line === line, whole);
  assert.equal(diagnosis.findings.length, 1, whole);
}
