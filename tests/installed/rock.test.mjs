// The three ways to install the rock, each into an empty tree.
import assert from 'node:assert/strict';
import {accessSync, constants, cpSync, existsSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {get, untilSampled} from '../http/client.mjs';
import {BUSY, scratchDirectory, startHost} from '../http/host.mjs';
import {CHECKOUT, launch, succeeded} from './command.mjs';

const ROCKSPEC = 'ljprof-scm-1.rockspec';
const SOURCES = ['CMakeLists.txt', 'LICENSE', ROCKSPEC, 'bin', 'cmake', 'docs', 'include', 'lua', 'module',
  'web'];
const TARANTOOL = join(process.env.LJPROF_HOSTS_DIR, 'tarantool/usr/bin/tarantool');
const HOSTS = [process.env.LJPROF_HOST, ...existsSync(process.env.LJPROF_HOSTS_DIR) ? [TARANTOOL] : []];

async function assertWorks(t, tree) {
  process.env.LUA_PATH = `${tree}/share/lua/5.1/?.lua`;
  process.env.LUA_CPATH = `${tree}/lib/lua/5.1/?.so`;
  for (const program of HOSTS) {
    process.env.LJPROF_HOST = program;
    const host = await startHost(t, BUSY);
    await get(host, '/profile/start');
    await untilSampled(host);
    assert.match((await get(host, '/')).text, /<title>ljprof/);
    assert.match(await succeeded(launch(host.directory, `${tree}/bin/ljprof`, ['top', `${host.url}/profile/download`])), /spin /);
    accessSync(`${tree}/lib/lua/5.1/ljprof/twin`, constants.X_OK);
    assert.match(await succeeded(launch(host.directory, `${tree}/bin/ljprof`, ['stack', '--pid', host.child.pid])), /outer /);
    host.child.kill('SIGKILL');
  }
}

test('luarocks make, a packed rock, and a git URL', {timeout: 280000}, async (t) => {
  const directory = scratchDirectory(t);
  const source = join(directory, 'ljprof');
  for (const name of SOURCES) cpSync(join(CHECKOUT, name), join(source, name), {recursive: true});
  const git = (...args) => succeeded(launch(source, 'git', ['-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args]));
  await git('init');
  await git('add', '.');
  await git('commit', '-m', 'The sources');
  // Two of the ways compile the same sources, so they share a cache, which later runs use too.
  const build = {
    MAKEFLAGS: '-j2',
    TMPDIR: directory,
    CMAKE_C_COMPILER_LAUNCHER: 'ccache',
    CCACHE_DIR: join(process.env.LJPROF_BUILD, 'ccache'),
    CCACHE_MAXSIZE: '100M',
    CCACHE_BASEDIR: directory,
    CCACHE_NOHASHDIR: '1',
  };
  // No server of rocks is asked.
  const luarocks = (where, tree, ...args) => succeeded(launch(
    where, 'luarocks', ['--lua-version=5.1', `--tree=${join(directory, tree)}`, `--only-server=${directory}`, ...args], build));

  await luarocks(source, 'made', 'make');
  await luarocks(directory, 'made', 'pack', 'ljprof');
  await luarocks(directory, 'packed', 'install', 'ljprof-scm-1.linux-x86_64.rock');
  writeFileSync(join(directory, ROCKSPEC), readFileSync(join(source, ROCKSPEC), 'utf8').replace(/git\+file:[^']*/, `git+file://${source}`));
  await luarocks(directory, 'cloned', 'install', ROCKSPEC);
  rmSync(source, {recursive: true});
  for (const tree of ['made', 'packed', 'cloned']) await assertWorks(t, join(directory, tree));
});
