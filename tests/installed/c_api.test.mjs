// Programs built against the installed header and pkg-config file.
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, get, until} from '../http/client.mjs';
import {scratchDirectory} from '../http/host.mjs';
import {CHECKOUT, PREFIX, launch, succeeded} from './command.mjs';

async function build(t, compiler, source) {
  const directory = scratchDirectory(t);
  await succeeded(launch(directory, 'sh', ['-c', `${compiler} -Wall -Werror -g "$0" $(pkg-config --cflags --libs ljprof luajit)`,
    join(CHECKOUT, source)], {PKG_CONFIG_PATH: join(PREFIX, 'lib/pkgconfig')}));
  return directory;
}

test('the example', async (t) => {
  const directory = await build(t, 'cc -std=c99 -pedantic', 'examples/embed.c');
  assert.match(await succeeded(launch(directory, './a.out', [])), /;main;lua_pcall;main chunk \(fib.lua:0\);fib \(fib.lua:1\)/);
});

test('the header is C++ too', async (t) => {
  await succeeded(launch(scratchDirectory(t), 'c++', ['-fsyntax-only', '-Wall', '-Werror', '-xc++', join(PREFIX, 'include/ljprof.h')]));
});

test('every function, and what it says when it fails', async (t) => {
  const {LUA_PATH, LUA_CPATH} = process.env;
  const user = launch(await build(t, 'cc', 'tests/installed/api_user.c'), './a.out', [], {LUA_PATH, LUA_CPATH});
  t.after(() => user.child.kill('SIGKILL'));
  const server = {url: `http://127.0.0.1:${(await until(() => /^port (\d+)/m.exec(user.output.stdout)))[1]}`};
  assert.equal((await ask(server, '/profile/report')).status, 401);
  assert.equal((await get(server, '/profile/report', {auth: ':secret'})).json.samples, 1);
  user.child.stdin.end();
  assert.match(await succeeded(user), new RegExp(`^${[
    'ljprof_report.*: 0 ', 'ljprof_export.*: 2 there is no profile yet.*', ".*: 1 option 'mode' is 'Q'.*",
    '.*: 2 profiler is not running', '.*: 1 an option is set that this version.*', '.*later.*: 0 ', '.*: 2 .*running already',
    '#0 .* in sample_here .*api_user.c:\\d+', '#1 \\[lua\\] in main chunk [^]*ljprof_stack.*: 0 ', 'c', 'ljprof_stop.*: 0 ',
    '.*: 0 ', '1 of 1 in a C function', '.*;main;.*;sample_here;.* 1', '.*: 0 ', ".*: 1 option 'format' is 'png'.*",
    '.*: 4 the writer failed.*', 'ljprof_serve.*: 0 ', 'port \\d+', '.*: 0 ', '.*: 2 no server is running',
  ].join('\\n')}\\n$`));
});
