// What ./dev dist makes, in a Debian root that has only luajit and a shell. ./dev check dist runs this.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {cpSync, existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {get, until} from '../http/client.mjs';
import {scratchDirectory} from '../http/host.mjs';
import {CHECKOUT, launch, succeeded} from '../installed/command.mjs';

const DIST = join(process.env.LJPROF_BUILD, 'dist');
const MODULE = '/opt/lib/lua/5.1/ljprof';
const SYSTEM = '/usr/lib/x86_64-linux-gnu';
const made = (suffix) => join(DIST, readdirSync(DIST).find((name) => name.endsWith(suffix)));
const run = (program, ...args) => execFileSync(program, args, {encoding: 'utf8', stdio: 'pipe'});
const bundled = (root) => readdirSync(root + MODULE).filter((name) => name.startsWith('libljprof-'));
const exportsOf = (file) => run('nm', '-D', '--defined-only', file).match(/(?<= [^A] )\w+/g);

const SPIN = 'void spin(void)\n{\n\tfor (volatile int i = 0; i < 1000000; i++);\n}\n';
const PRELUDE = `io.stdout:setvbuf('line')
  local ffi, ljprof = require('ffi'), require('ljprof')
  ffi.cdef('void spin(void); int chdir(const char *), chroot(const char *), fork(void), wait(int *), deflate(void);')
  local native = ffi.load('/spin.so')`;
const SERVER = `print(assert(ljprof.serve({port = 0, tls = {cert = '/cert.pem', key = '/key.pem'}})).url)
  while true do native.spin() end`;

function newRoot(t) {
  const root = scratchDirectory(t);
  run('cp', '-a', `${process.env.LJPROF_HOSTS_DIR}/bare/.`, root);
  for (const name of ['opt', 'dev', 'proc', 'tmp', 'empty']) mkdirSync(join(root, name));
  writeFileSync(join(root, 'dev/null'), '');
  writeFileSync(join(root, 'spin.c'), SPIN);
  run('gcc', '-g', '-shared', '-fPIC', '-o', join(root, 'spin.so'), join(root, 'spin.c'));
  run('openssl', 'req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-subj', '/CN=test',
    '-addext', 'subjectAltName=IP:127.0.0.1', '-out', join(root, 'cert.pem'), '-keyout', join(root, 'key.pem'));
  return root;
}

function rootWithArchive(t) {
  const root = newRoot(t);
  run('tar', '-C', join(root, 'opt'), '-xf', made('.tar.gz'));
  return root;
}

/** The module's path is relative, so that a change of directory would show. */
function inRoot(t, root, command, variables = []) {
  const process = launch(root, 'unshare', ['--map-root-user', '--mount', 'sh', '-c',
    'mount --rbind /proc proc && mount --bind /dev/null dev/null && ' +
    'exec /usr/sbin/chroot . /usr/bin/env -i PATH=/usr/bin:/bin "$@"', 'sh',
    'LUA_PATH=/opt/share/lua/5.1/?.lua;;', 'LUA_CPATH=opt/lib/lua/5.1/?.so', ...variables, ...command]);
  t.after(() => process.child.kill('SIGKILL'));
  return process;
}

const runLua = (t, root, script, variables) => inRoot(t, root, ['luajit', '-e', `${PRELUDE} ${script}`], variables);

async function assertServes(t, root, script = SERVER, variables = []) {
  const {child, output, ended} = runLua(t, root, script, variables);
  await until(() => output.stdout.includes('\n') || child.exitCode !== null || child.signalCode !== null);
  assert.match(output.stdout, /^https:/, output.stderr);
  const host = {url: output.stdout.trim()};
  const tls = {ca: readFileSync(join(root, 'cert.pem'))};
  assert.match((await get(host, '/', tls)).text, /<title>ljprof/);
  await get(host, '/profile/start', tls);
  await until(async () => (await get(host, '/profile/report', tls)).json.samples >= 10);
  writeFileSync(join(root, 'saved.pb.gz'), (await get(host, '/profile/download?format=pprof', tls)).bytes);
  child.kill('SIGKILL');
  await ended;
  assert.match(run('go', 'tool', 'pprof', '-top', '-lines', '-symbolize=none', join(root, 'saved.pb.gz')), / spin \S*spin\.c:3$/m);
}

test('the archive serves with TLS, names native lines, and has a working command', async (t) => {
  const root = rootWithArchive(t);
  assert.deepEqual(readdirSync(join(root, 'opt')).sort(), ['bin', 'include', 'lib', 'share']);
  await assertServes(t, root);
  assert.match(await succeeded(inRoot(t, root, ['/opt/bin/ljprof', 'top', '/saved.pb.gz'])), /spin/);
});

async function assertHasTwin(t, root) {
  const library = (await succeeded(launch(root, 'pkg-config', ['--variable=libdir', 'luajit']))).trim();
  cpSync(join(library, 'libluajit-5.1.so.2'), join(root, 'vm.so'), {dereference: true});
  assert.equal(await succeeded(inRoot(t, root, [`${MODULE}/twin`, '/vm.so', '-e', 'print(require("ljprof").version ~= nil)'])), 'true\n');
}

test("the archive's twin runs", (t) => assertHasTwin(t, rootWithArchive(t)));

test('each bundled library has its licence and source named, and can be replaced', async (t) => {
  const root = rootWithArchive(t);
  const licenses = join(root, 'opt/share/doc/ljprof/licenses');
  for (const name of bundled(root)) {
    const [, owner] = readFileSync(join(licenses, 'README'), 'utf8').match(new RegExp(`^${name} (\\S+) \\S+=\\S+$`, 'm'));
    assert.ok(existsSync(join(licenses, `${owner}.copyright`)), owner);
  }
  assert.ok(existsSync(join(licenses, 'common-licenses/LGPL-2.1')));
  cpSync(join(SYSTEM, 'libgnutls.so.30'), join(root, 'own.so'), {dereference: true});
  rmSync(`${root}${MODULE}/libljprof-gnutls.so.30`);
  await succeeded(inRoot(t, root, ['sh', '-c', `cd ${MODULE} && ./privatize /own.so libljprof-gnutls.so.30 libljprof-*`]));
  await assertServes(t, root);
});

test("it uses none of a host's own libraries, and the host gets none of ours", async (t) => {
  const root = rootWithArchive(t);
  const names = bundled(root).map((name) => name.replace('ljprof-', ''));
  for (const name of bundled(root)) {
    assert.deepEqual(exportsOf(`${root}${MODULE}/${name}`).filter((symbol) => !symbol.startsWith('ljprof_')), []);
  }
  // Under each usual soname lies a library in which every usual symbol is a trap, but for one.
  const symbols = new Set(names.flatMap((name) => exportsOf(join(SYSTEM, name))));
  symbols.delete('deflate');
  writeFileSync(join(root, 'traps.s'), [...symbols].map((name) => `.globl ${name}\n${name}:\n`).join('') +
    'ud2\n.globl deflate\ndeflate: mov $42, %eax\nret\n.section .note.GNU-stack\n');
  for (const name of names) run('gcc', '-shared', '-nostdlib', `-Wl,-soname,${name}`, '-o', join(root, SYSTEM, name), join(root, 'traps.s'));
  await assertServes(t, root, SERVER, [`LD_PRELOAD=${names.join(':')}`]);
  assert.equal(await succeeded(runLua(t, root, `assert(ljprof.serve({port = 0})) assert(ljprof.start())
    print((pcall(function() return ffi.C.deflate end)), ffi.load('libz.so.1').deflate())`)), 'false\t42\n');
});

test('the libraries load in a forked child and after a change of directory', async (t) => {
  const root = rootWithArchive(t);
  await assertServes(t, root, `ffi.C.chdir('/empty') ${SERVER}`);
  assert.equal(await succeeded(runLua(t, root, `if ffi.C.fork() ~= 0 then ffi.C.wait(nil) os.exit(0) end
    assert(ljprof.serve({port = 0})) print(ljprof.stack():find('luajit') ~= nil)`)), 'true\n');
});

test('out of reach of the libraries, serve says which it lacks and a profile keeps its Lua names', async (t) => {
  const said = await succeeded(runLua(t, rootWithArchive(t), `assert(ffi.C.chroot('/empty') == 0)
    print(ljprof.serve({port = 0}))
    assert(ljprof.start())
    local function busy() repeat native.spin() until ljprof.report().samples >= 10 end
    busy()
    print(ljprof.dump({format = 'folded'}), unpack(ljprof.report().warnings))`));
  assert.match(said, /^nil\tcannot load libmicrohttpd\.so\.12, which serves HTTP: .*No such file.*\t79$/m);
  assert.match(said, /busy .*spin\.so\+0x/);
});

test('without libdw, the server says why names are missing, and a crash still prints its stack', async (t) => {
  const root = rootWithArchive(t);
  rmSync(`${root}${MODULE}/libljprof-dw.so.1`);
  const {output} = runLua(t, root, 'print(assert(ljprof.serve({port = 0})).url) while true do native.spin() end');
  const host = {url: await until(() => output.stdout.trim())};
  assert.match((await get(host, '/profile/symbols')).text, /cannot load libdw\.so\.1, which names native code/);
  await get(host, '/profile/start');
  await until(async () => (await get(host, '/profile/report')).json.samples >= 10);
  assert.match((await get(host, '/profile/download?format=data')).text, /no name for now.*needed shared library/);
  const crash = await runLua(t, root, `ljprof.on_crash()
    local function doomed() ffi.cast('int *', 8)[0] = 1 end doomed()`).ended;
  assert.match(crash.stderr, /stack at SIGSEGV[^]*doomed/);
  assert.equal(crash.signal, 'SIGSEGV');
});

const installRock = (root, rock, env) => succeeded(launch(root, 'luarocks',
  ['--lua-version=5.1', `--tree=${root}/opt`, `--only-server=${root}/empty`, 'install', rock], env));

test('the binary rock serves', async (t) => {
  const root = newRoot(t);
  await installRock(root, made('.rock'));
  await assertHasTwin(t, root);
  await assertServes(t, root);
});

test('a rock that is bundled from a git URL serves', async (t) => {
  const root = newRoot(t);
  const source = join(scratchDirectory(t), 'ljprof');
  const rockspec = 'ljprof-scm-1.rockspec';
  for (const name of ['CMakeLists.txt', 'LICENSE', rockspec, 'bin', 'cmake', 'docs', 'include', 'lua', 'module', 'preload', 'web']) {
    cpSync(join(CHECKOUT, name), join(source, name), {recursive: true});
  }
  for (const args of [['init'], ['add', '.'], ['commit', '-m', 'The sources']]) {
    run('git', '-C', source, '-c', 'user.name=test', '-c', 'user.email=test@localhost', ...args);
  }
  writeFileSync(join(root, rockspec), readFileSync(join(source, rockspec), 'utf8').replace(/git\+file:[^']*/, `git+file://${source}`));
  await installRock(root, rockspec, {LJPROF_BUNDLE: 'ON', MAKEFLAGS: '-j2'});
  await assertServes(t, root);
});
