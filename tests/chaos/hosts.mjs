// Starts application.lua on an interpreter or in nginx's workers, behind the same few functions.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';

import {startNginx} from '../hosts/nginx.mjs';
import {ask, until} from '../http/client.mjs';
import {runHost, scratchDirectory} from '../http/host.mjs';

export async function startInterpreter(t, {program, env}) {
  const socketPath = join(scratchDirectory(t), 'ljprof.sock');
  const serve = `ljprof.serve({socket = '${socketPath}'})`;
  const {child, directory, exited, line, errors} = runHost(t, `
    if rawget(_G, 'box') then box.cfg({log_level = 2, wal_mode = 'none', memtx_memory = 2 ^ 25}) end
    ljprof.on_crash() assert(${serve})
    local application = require('application')
    print('ready')
    application.run()
    if rawget(_G, 'box') then os.exit(0) end`, {program, env});
  child.stdin.on('error', () => {});
  await line();
  return {
    child,
    directory,
    exited,
    errors,
    pids: () => [child.pid],
    ask: (path, signal) => ask({url: 'http://localhost'}, path, {socketPath, signal}),
    async evaluate(code) {
      child.stdin.write(`${code}\n`);
      await line();
      return readFileSync(join(directory, 'answer'));
    },
    async reopen(host) {
      await host.lua({code: 'assert(ljprof.server():close())'});
      // It is refused for as long as the former server's thread is held.
      await until(async () => !await host.lua({code: serve}));
    },
    end: ({pick}) => pick([() => child.stdin.end(), () => child.stdin.write('os.exit(0)\n')])(),
  };
}

export async function startGroup(t, {env, startCode}) {
  const directory = scratchDirectory(t);
  const socketPath = join(directory, 'application.sock');
  const {child, exited, profiler, errors} = await startNginx(t, {
    env,
    start: `require('ffi').cdef('int chdir(const char *);') require('ffi').C.chdir('${directory}')
      ljprof.on_crash() assert(${startCode})
      local request = require('application').request
      ngx.timer.every(0.1, function()
        ljprof.with_labels({route = 'r1'}, request, 1, function() ngx.sleep(0.3) end)
      end)`,
    http: `server { listen unix:${socketPath}; location / { content_by_lua_block {
      ngx.print(require('application').answer(ngx.req.get_uri_args().code)) } } }`,
  });
  const children = `/proc/${child.pid}/task/${child.pid}/children`;
  const pids = () => readFileSync(children, 'utf8').match(/\d+/g)?.map(Number) ?? [];
  return {
    child,
    directory,
    exited,
    errors,
    pids,
    ask: (path, signal) => ask(profiler, path, {signal}),
    evaluate: async (code) => (await ask(
      {url: 'http://localhost'}, `/?${new URLSearchParams({code})}`, {socketPath, signal: undefined})).bytes,
    reopen: (host) => host.watch('reload', true, async () => {
      const former = pids();
      child.kill('SIGHUP');
      while (pids().some((pid) => former.includes(pid))) await sleep(100);
      await until(async () => {
        const members = (await ask(profiler, '/profile/workers').catch(() => ({}))).json;
        return pids().every((pid) => members?.some?.((member) => member.pid === pid));
      });
      assert.doesNotMatch(errors(), /exited (on signal|with code [^0])|_by_lua.* error|lua entry thread aborted/);
    }),
    end: ({pick}) => child.kill(pick(['SIGTERM', 'SIGQUIT'])),
  };
}
