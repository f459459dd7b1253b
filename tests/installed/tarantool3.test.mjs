// What only Tarantool 3 has: roles, and the parser of sysprof files.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {readFileSync, writeFileSync} from 'node:fs';
import {createServer} from 'node:net';
import {join} from 'node:path';
import {test} from 'node:test';

import {foldedCount, get, until, untilSampled} from '../http/client.mjs';
import {BUSY, scratchDirectory, startHost} from '../http/host.mjs';
import {CHECKOUT, launch, succeeded} from './command.mjs';

const {LUA_PATH, LUA_CPATH, LJPROF_HOST} = process.env;

test('the role, with the sample configuration and its reloads', async (t) => {
  const directory = scratchDirectory(t);
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const {port} = probe.address();
  await once(probe.close(), 'close');
  const sample = readFileSync(join(CHECKOUT, 'examples/tarantool3/config.yaml'), 'utf8').replace('6060', port);
  const configure = (text) => writeFileSync(join(directory, 'config.yaml'), `${text}app: {file: ${directory}/app.lua}\n`);
  configure(sample);
  // Reloads when a file appears, and tells which server is running.
  writeFileSync(join(directory, 'app.lua'), `local config, fiber = require('config'), require('fiber')
    rawset(_G, 'reloader', rawget(_G, 'reloader') or fiber.new(function()
      while true do
        repeat fiber.sleep(0.02) until os.remove('${directory}/reload')
        local _, failure = pcall(config.reload, config)
        io.write(tostring(failure or (require('ljprof').server() or {}).serial))
        io.flush()
      end
    end))`);
  const instance = launch(directory, LJPROF_HOST, ['--name', 'shop-1', '--config', 'config.yaml'], {LUA_PATH, LUA_CPATH});
  instance.child.stdin.end();
  t.after(() => instance.child.kill('SIGKILL'));
  const server = {url: `http://127.0.0.1:${port}`};
  const running = async () => (await get(server, '/profile/list')).json.filter((each) => each.running).map(({origin}) => origin);
  async function reload(text) {
    configure(text);
    instance.output.stdout = '';
    writeFileSync(join(directory, 'reload'), '');
    return (await until(() => instance.output.stdout).catch(() => assert.fail(instance.output.stderr))).trim();
  }

  assert.deepEqual(await until(() => running().catch(() => null)), ['history', 'heap']);
  assert.equal(await reload(sample.replace('heap: true', 'heap: null')), '1');
  assert.deepEqual(await running(), ['history']);
  assert.match(await reload(sample.replace('3600', 'long')), /roles.ljprof: history: option 'keep' is 'long'/);
  assert.deepEqual(await running(), ['history']);
  assert.equal(await reload(sample.replace('heap: true', 'source: true')), '2');
  assert.equal(await reload(sample.replace('[roles.ljprof]', '[]')), 'nil');
  await assert.rejects(running(), {code: 'ECONNREFUSED'});
});

test('the original parser prints whole stacks from our file', async (t) => {
  const host = await startHost(t, BUSY);
  await get(host, '/profile/start');
  await untilSampled(host, 20);
  const {json: report} = await get(host, '/profile/stop');
  writeFileSync(join(host.directory, 'out.bin'), (await get(host, report.downloads.sysprof)).bytes);
  const parser = launch(host.directory, LJPROF_HOST, ['-e', 'require("sysprof")(arg)', '-', 'out.bin']);
  parser.child.stdin.end();
  const text = await succeeded(parser);
  assert.match(text, /main chunk @app.lua:0;outer @app.lua:3;spin @app.lua:2;\[compiled\]/);
  assert.equal(foldedCount(text.replaceAll('\t', ' ')), report.samples + report.overruns);
});

test('the signal stack is out of use before Tarantool frees it', async (t) => {
  const directory = scratchDirectory(t);
  writeFileSync(join(directory, 'app.lua'), `local ffi = require('ffi')
    ffi.cdef('struct stack { void *start; int flags; size_t size; }; int sigaltstack(void *, struct stack *);')
    local function show()
      local stack = ffi.new('struct stack')
      ffi.C.sigaltstack(nil, stack)
      print(stack.start ~= nil)
    end
    assert(require('ljprof').start())
    show()
    box.ctl.on_shutdown(function() require('fiber').sleep(0.01) show() end)`);
  assert.equal(await succeeded(launch(directory, LJPROF_HOST, ['app.lua'], {LUA_PATH, LUA_CPATH})), 'true\nfalse\n');
});
