// --children on an nginx that has not loaded ljprof.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {get, until} from '../http/client.mjs';
import {succeeded} from './command.mjs';
import {countOf, openDirectory, record, start, startRecording} from './outside.mjs';

const ROOT = join(process.env.LJPROF_HOSTS_DIR, 'nginx/usr');
const configuration = (directory, name) => `
load_module ${ROOT}/lib/nginx/modules/ndk_http_module.so;
load_module ${ROOT}/lib/nginx/modules/ngx_http_lua_module.so;
daemon off; pid nginx.pid;
events {}
http {
  access_log off;
  ${['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path temp;`).join(' ')}
  init_by_lua_block { app = dofile('${directory}/app.lua') }
  server {
    listen unix:${directory}/socket;
    location /name { return 200 ${name}; }
    location /work { content_by_lua_block { app.${name}() } }
    location /nap { content_by_lua_block { app.nap() } }
  }
}`;
const APP = `local app = {}
local function burn() local began = os.clock() repeat for _ = 1, 1e5 do end until os.clock() > began + 0.4 end
function app.old() coroutine.wrap(function() burn() end)() ngx.say('done') end
function app.new() burn() ngx.thread.wait(ngx.thread.spawn(function() burn() end)) ngx.say('done') end
function app.nap() ngx.sleep(1000) end
return app`;

test('the workers are followed across a reload, and their parked requests counted', async (t) => {
  // Before the directory goes, and so that the master ends its workers.
  t.after(() => nginx.child.kill('SIGTERM') && nginx.ended);
  const directory = openDirectory(t);
  const configure = (name) => writeFileSync(join(directory, 'nginx.conf'), configuration(directory, name));
  const visit = (path) => get({url: 'http://localhost'}, path, {socketPath: join(directory, 'socket')});
  const serves = (name) => until(() => visit('/name').then(({text}) => text === name, () => false));
  writeFileSync(join(directory, 'app.lua'), APP);
  configure('old');
  const nginx = start(t, directory, [`${ROOT}/sbin/nginx`, '-p', directory, '-c', 'nginx.conf', '-e', 'stderr'],
    {LD_LIBRARY_PATH: `${ROOT}/lib/x86_64-linux-gnu`, LUA_PATH: `${ROOT}/share/lua/5.1/?.lua;;`});
  await serves('old');

  const recording = await startRecording(t, nginx, '--children');
  await visit('/work');
  configure('new');
  nginx.child.kill('SIGHUP');
  await serves('new');
  for (let i = 0; i < 2; i++) await visit('/work');
  for (let i = 0; i < 3; i++) visit('/nap').catch(() => {});
  await until(async () => countOf(await succeeded(record(nginx, '--children', '--parked')), /nap /) === 3);
  nginx.child.kill('SIGTERM');
  const folded = await succeeded(recording);
  for (const name of ['old', 'new']) assert.ok(countOf(folded, new RegExp(`ngx_.*${name} .*;burn `)) > 0, folded);
  // A coroutine is under the code that has resumed it, and a light thread under none.
  const [coroutine, thread] = [3, 4].map((line) => `anonymous \\([^;]*app.lua:${line}\\);burn `);
  assert.equal(countOf(folded, new RegExp(`old .*${coroutine}`)), countOf(folded, new RegExp(coroutine)), folded);
  assert.ok(countOf(folded, new RegExp(thread)) > 0, folded);
  assert.equal(countOf(folded, new RegExp(`new .*${thread}`)), 0, folded);
});
