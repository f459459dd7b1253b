// Who may connect and ask: addresses, Host, Origin, the token and TLS.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {existsSync, readdirSync, readFileSync, statSync, writeFileSync} from 'node:fs';
import {networkInterfaces} from 'node:os';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, get, report, until} from './client.mjs';
import {OBEDIENT, runHost, scratchDirectory, startHost} from './host.mjs';

const ACTING = ['/profile/start', '/profile/stop', '/profile/stack', '/debug/pprof/profile'];
const READING = ['report', 'list', 'download', 'data', 'symbols'].map((name) => `/profile/${name}`);

test('bad options of serve are refused with their cause', async (t) => {
  const host = runHost(t, OBEDIENT);
  for (const [options, cause] of [
    ["host = '0.0.0.0', port = 0", /'host' is '0\.0\.0\.0'.*token/],
    ["host = '::', port = 0", /'host' is '::'.*token/],
    ["host = 'not an address'", /IPv4 or IPv6/],
    ['port = 65536', /'port'.*0 to 65535/],
    ['prot = 1', /unknown option 'prot'/],
    ["token = ''", /'token'/],
    ['token = 31337', /^(?!.*31337).*'token'/],
    ["token_file = 'gone'", /'token_file': gone: No such file/],
    ["token_file = '.'", /'token_file': \.: not a regular file/],
    ["token_file = 'app.lua'", /^(?!.*stdout).*'token_file': app\.lua must hold the token alone/],
    ["token_file = 'app.lua', token = 'x'", /'token_file' excludes 'token'/],
    ["allowed_hosts = 'proxy'", /list of host names/],
    ["socket = 's', port = 1", /excludes/],
    ["socket = ('s'):rep(200)", /107 bytes/],
    ["socket = 's', socket_mode = 660", /'0660'/],
    ["socket = 'app.lua'", /unix:app\.lua.*in use/],
    ["tls = {cert = 'app.lua'}", /key = path/],
    ["tls = {cert = 'gone.pem', key = 'app.lua'}", /gone\.pem: No such file/],
    ["tls = {cert = 'app.lua', key = 'app.lua'}", /PEM/],
  ]) assert.match(await host.evaluate(`select(2, ljprof.serve({${options}}))`), cause);
  assert.ok(statSync(join(host.directory, 'app.lua')).isFile());
  assert.match(await host.evaluate('ljprof.serve({port = 0}).url'), /^http:\/\/127\.0\.0\.1:\d+$/);
  assert.equal(host.errors(), '');
});

test('a token comes from a file, however that was saved', async (t) => {
  const host = runHost(t, OBEDIENT);
  async function serve(content) {
    writeFileSync(join(host.directory, 'token'), content);
    return host.evaluate("(function(server, message) return message or server.url end)(ljprof.serve({port = 0, token_file = 'token'}))");
  }
  for (const content of ['', '\n', '\ufeff\r\n', 'one\ntwo\n', 'open\0', Buffer.from('\ufeffopen sesame', 'utf16le')])
    assert.match(await serve(content), /token must hold the token alone/);
  assert.match(await serve('x'.repeat(5000)), /larger than the limit of 4 KiB/);
  for (const content of ['open sesame', 'open sesame\n', 'open sesame\r\n', '\ufeffopen sesame \r\n\r\n']) {
    const server = {url: await serve(content)};
    await get(server, '/metrics', {headers: {Authorization: 'Bearer open sesame'}});
    assertRefused(await ask(server, '/metrics', {headers: {Authorization: 'Bearer open'}}), 401, /token/);
    assertRefused(await ask(server, '/metrics'), 401, /token/);
    await host.evaluate('ljprof.server():close()');
  }
});

test('a foreign Host is refused', async (t) => {
  const host = await startHost(t, OBEDIENT, "{port = 0, allowed_hosts = {'proxy.test'}}");
  for (const Host of ['evil.test', 'localhost.evil.test', '127.0.0.1.evil.test:80', 'proxy.test.evil.test'])
    assertRefused(await ask(host, '/profile/start', {headers: {Host}}), 403, /allowed_hosts/);
  for (const Host of ['localhost', 'LOCALHOST:8080', '[::1]:6060', '[::1]', 'Proxy.test:443'])
    assert.deepEqual((await get(host, '/profile/list', {headers: {Host}})).json, []);
});

/** From the source, so that a new route is tried without being listed here. */
function listRoutes() {
  const source = readFileSync(new URL('../../module/delivery/server/routes.c', import.meta.url), 'utf8');
  const kinds = readFileSync(new URL('../../module/analysis/profile/kinds.def', import.meta.url), 'utf8');
  return [
    ...[...source.matchAll(/^\t\{(PPROF_PATH )?"(\/[^"]+)"/gm)].map(([, isPprof, path]) => (isPprof ? '/debug/pprof' : '') + path),
    ...[...kinds.matchAll(/^KIND\(\w+, (\w+)/gm)]
      .flatMap(([, name]) => ['', '/start', '/stop', '/download'].map((end) => `/profile/${name}${end}`)),
  ];
}

test('another site can link to the pages, and use no route', async (t) => {
  const host = await startHost(t);
  const routes = [];
  for (const path of listRoutes()) {
    // A route refuses this method, and so does nothing.
    if ((await ask(host, path, {method: 'DELETE'})).status !== 404) routes.push(path);
  }
  assert.ok([...ACTING, '/debug/pprof/heap', '/metrics'].every((path) => routes.includes(path)));
  for (const headers of [
    {Origin: 'http://evil.test'}, {Origin: 'null'}, {Origin: 'http://127.0.0.1:1'},
    {'Sec-Fetch-Site': 'cross-site'}, {'Sec-Fetch-Site': 'same-site'}, {'Sec-Purpose': 'prefetch'},
  ]) {
    for (const path of routes) assert.equal((await ask(host, path, {headers})).status, 403, path);
    for (const path of ['/', '/debug/pprof/']) await get(host, path, {headers});
  }
  assert.deepEqual((await get(host, '/profile/list')).json, []);
  for (const headers of [
    {Origin: host.url}, {'Sec-Fetch-Site': 'none'}, {Origin: 'https://proxy.test', 'Sec-Fetch-Site': 'same-origin'},
  ]) {
    await get(host, '/profile/start', {headers});
    await get(host, '/profile/stop', {headers});
  }
});

test('a token guards all that holds data', async (t) => {
  const host = await startHost(t, OBEDIENT, "{port = 0, token = 's3:cret'}");
  const wrong = ['Bearer ', 'Bearer s3:cre', 'Bearer s3:crets3:cret', 'Basic !', `Basic ${btoa('s3:cret')}`];
  for (const headers of [{}, ...wrong.map((Authorization) => ({Authorization}))]) {
    for (const path of [...ACTING, ...READING]) {
      const answer = await ask(host, path, {headers});
      assert.equal(answer.status, 401, path);
      assert.match(answer.headers['www-authenticate'], /^Basic/);
    }
  }
  await get(host, '/');
  for (const Authorization of ['Bearer s3:cret', `Basic ${btoa('me:s3:cret')}`, `Basic ${btoa(':s3:cret')}`])
    assert.deepEqual((await get(host, '/profile/list', {headers: {Authorization, Host: 'db1.test'}})).json, []);
  assert.equal(host.errors(), '');
});

test('with a umask of 0, others can write nothing that is made', async (t) => {
  const umask = process.umask(0);
  const host = runHost(t, `
    io.open('old.txt', 'w'):close()
    assert(ljprof.history.start({dir = 'history'}))
    assert(ljprof.start({path = 'stream.bin'}))
    assert(ljprof.jitdump.start({dir = '.'}))
    assert(ljprof.serve({socket = 'socket', group = 'group'}))
    local deadline = os.clock() + 0.05
    repeat until os.clock() > deadline
    for _, path in ipairs({'new.txt', 'old.txt'}) do assert(ljprof.dump({path = path})) end
    assert(ljprof.history.stop())
    print('saved') ${OBEDIENT}`);
  process.umask(umask);
  await host.line();
  const list = (path) => readdirSync(join(host.directory, path), {withFileTypes: true})
    .flatMap((entry) => [join(path, entry.name), ...entry.isDirectory() ? list(join(path, entry.name)) : []]);
  await until(() => list('history').some((path) => path.endsWith('.gz')));
  const made = list('.').filter((path) => path !== 'app.lua');
  for (const part of [/^jit-/, /^group\/.*sock$/, /^socket$/, /^stream/, /^new/]) assert.ok(made.some((path) => part.test(path)), part);
  assert.deepEqual(made.filter((path) => statSync(join(host.directory, path)).mode & 0o022), []);
});

test('TLS', async (t) => {
  const [cert, key] = ['cert.pem', 'key.pem'].map((name) => join(scratchDirectory(t), name));
  execFileSync('openssl', ['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes',
    '-subj', '/CN=test', '-addext', 'subjectAltName=IP:127.0.0.1', '-out', cert, '-keyout', key], {stdio: 'pipe'});
  const host = await startHost(t, OBEDIENT, `{port = 0, tls = {cert = '${cert}', key = '${key}'}}`);
  assert.match(host.url, /^https:/);
  await assert.rejects(ask({url: `http://127.0.0.1:${host.port}`}, '/profile/start'));
  assert.ok((await get(host, '/profile/start', {ca: readFileSync(cert)})).json.running);
  await get(host, '/debug/pprof/profile?seconds=0.1', {ca: readFileSync(cert)});
});

const hasIpv6 = Object.values(networkInterfaces()).flat().some(({address}) => address === '::1');

test('IPv6', {skip: !hasIpv6 && 'this machine has no ::1'}, async (t) => {
  const host = await startHost(t, OBEDIENT, "{host = '::1', port = 0}");
  assert.match(host.url, /^http:\/\/\[::1\]:\d+$/);
  assert.equal((await report(host)).running, false);
});

test('a Unix socket is private, replaces only a stale one, and is removed', async (t) => {
  const socketPath = join(scratchDirectory(t), 'socket');
  const first = await startHost(t, OBEDIENT, `{socket = '${socketPath}'}`);
  assert.equal(first.url, `unix:${socketPath}`);
  assert.equal(statSync(socketPath).mode & 0o777, 0o600);
  const second = runHost(t, OBEDIENT);
  const serve = `ljprof.serve({socket = '${socketPath}', socket_mode = '0660'})`;
  assert.match(await second.evaluate(serve), /in use/);

  first.child.kill('SIGKILL');
  await first.exited;
  assert.equal(await second.evaluate(`${serve}.url`), first.url);
  assert.equal(statSync(socketPath).mode & 0o777, 0o660);
  assert.equal((await get({url: 'http://any-name'}, '/profile/start', {socketPath})).json.pid, second.child.pid);
  second.child.stdin.end();
  await second.exited;
  assert.ok(!existsSync(socketPath));
});

test("closing leaves a file that has taken the socket's place", async (t) => {
  const host = await startHost(t, OBEDIENT, "{socket = 'socket'}");
  await host.evaluate("os.rename('socket', 'moved')");
  writeFileSync(join(host.directory, 'socket'), 'mine');
  await host.evaluate('server:close()');
  assert.equal(readFileSync(join(host.directory, 'socket'), 'utf8'), 'mine');
});
