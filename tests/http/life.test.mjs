// The server as a guest: its limits, closing, exit and fork.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {readFileSync, readdirSync, readlinkSync} from 'node:fs';
import {connect} from 'node:net';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {ask, get, openConnection, openScrape, report, runningScrapes, until} from './client.mjs';
import {OBEDIENT, isTarantool, runHost, startHost} from './host.mjs';

const CONNECTIONS_MAX = 80;
const options = {timeout: 120000};

const LIBC = `
  local ffi = require('ffi')
  ffi.cdef([[
    int fork(void); int getpid(void); int dup(int); int dup2(int, int); unsigned sleep(unsigned);
    int getrlimit(int, long *); int setrlimit(int, long *);
  ]])
  rawset(_G, 'C', ffi.C)
  rawset(_G, 'limit_files', function(count)
    local NOFILE, limits = 7, ffi.new('long[2]')
    C.getrlimit(NOFILE, limits)
    limits[0] = count
    return C.setrlimit(NOFILE, limits)
  end)`;

/** Reads each entry of a directory under /proc, but for those that vanish meanwhile. */
function readEach(directory, read) {
  return readdirSync(directory).flatMap((name) => {
    try {
      return [read(join(directory, name))];
    } catch {
      return [];
    }
  });
}

const countServerDescriptors = (pid) => readEach(`/proc/${pid}/fd`, (path) => readlinkSync(path))
  .filter((target) => /^socket:|eventfd|eventpoll/.test(target)).length;

/** The /proc status of each of the server's threads. */
const serverThreads = ({child}) => readEach(`/proc/${child.pid}/task`, (path) => readFileSync(`${path}/status`, 'utf8'))
  .filter((status) => /^Name:\tljprof-http/.test(status));

test('idle and slow clients are told apart from a long scrape, and cut', options, async (t) => {
  const host = await startHost(t);
  const before = countServerDescriptors(host.child.pid);
  const scrape = await openScrape(t, host);
  await until(() => countServerDescriptors(host.child.pid) === before + 1);
  const idlers = [];
  while (idlers.length < CONNECTIONS_MAX) idlers.push(await openConnection(t, host));
  const trickle = setInterval(() => idlers.at(-1).socket.write('G'), 200);
  t.after(() => clearInterval(trickle));
  // The longest idle ones give way, long before their timeout.
  await idlers[0].closed;
  await get(host, '/profile/start');
  await get(host, '/profile/download');
  assert.ok(!idlers.at(-1).socket.closed);
  await Promise.all(idlers.map(({closed}) => closed));
  assert.equal((await runningScrapes(host)).length, 1);
  assert.ok(!scrape.socket.closed);
});

test('the server works above 2,000 open files, and after the host ran out of them', options, async (t) => {
  const host = runHost(t, LIBC + OBEDIENT);
  assert.equal(await host.evaluate('limit_files(2100)'), '0');
  await host.evaluate('(function() for _ = 1, 2000 do C.dup(0) end end)()');
  host.url = await host.evaluate('ljprof.serve({port = 0}).url');
  await get(host, '/debug/pprof/profile?seconds=0.1');
  await host.evaluate('limit_files(100)');
  const waiting = get(host, '/profile/report');
  await sleep(200);
  await host.evaluate('limit_files(2100)');
  await waiting;
});

test('an idle server sleeps, with all signals blocked', options, async (t) => {
  const host = await startHost(t);
  const {socket} = await openConnection(t, host);
  // glibc keeps two signals of its own unblocked, once a thread has started.
  await until(() => serverThreads(host).filter((status) => /SigBlk:\tf{7}e7ffbfeff/.test(status)).length === 1);
  assert.equal(serverThreads(host).length, 1);
  socket.destroy();
  const switches = () => serverThreads(host).map((status) => status.match(/^voluntary_ctxt.*/m)[0]).join();
  await until(async () => {
    const before = switches();
    await sleep(2500);
    return switches() === before;
  });
});

test('close ends open requests and frees all, and the port can be served again', options, async (t) => {
  const host = await startHost(t);
  assert.match(await host.evaluate('ljprof.serve({port = 0})'), /running already/);
  const scrape = await openScrape(t, host);
  await host.evaluate('server:close()');
  await scrape.closed;
  await assert.rejects(ask(host, '/'), {code: 'ECONNREFUSED'});
  const before = countServerDescriptors(host.child.pid);
  for (let i = 0; i < 50; i++) {
    assert.equal(await host.evaluate(`ljprof.serve({port = ${host.port}}).url`), host.url);
    assert.deepEqual(await runningScrapes(host), []);
    await host.evaluate('ljprof.server():close()');
  }
  await until(() => serverThreads(host).length === 0 && countServerDescriptors(host.child.pid) <= before);
});

for (const [how, status] of [['os.exit(3)', 3], ["error('the end')", 1], ['', 0]]) {
  test(`the host exits mid-scrape by ${how || 'return'}`, options, async (t) => {
    const host = await startHost(t, `io.read() ${how}`);
    await get(host, '/profile/start');
    await openScrape(t, host);
    host.child.stdin.end();
    assert.deepEqual(await host.exited, [status, null]);
  });
}

test('a forked child holds nothing of the server, and can serve afresh', options, async (t) => {
  const host = runHost(t, `${LIBC}
    rawset(_G, 'fork_and_serve', function()
      local child = C.fork()
      if child ~= 0 then io.read() os.exit(0) end
      C.dup2(1, 0) -- Tarantool closes a child's input, which would upset the count.
      print(C.getpid())
      print(select(2, ljprof.server()))
      print(assert(ljprof.serve({port = 0})).url)
      C.sleep(${options.timeout / 1000})
      os.exit(0)
    end)
    ${OBEDIENT}`);
  await host.evaluate('"loaded"');
  const before = countServerDescriptors(host.child.pid);
  host.url = await host.evaluate('ljprof.serve({port = 0}).url');
  host.port = Number(new URL(host.url).port);
  const scrape = await openScrape(t, host);
  const child = Number(await host.evaluate('fork_and_serve()'));
  t.after(() => process.kill(child, 'SIGKILL'));
  assert.match(await host.line(), /parent of a fork/);
  const afresh = {url: await host.line()};
  // Those of the new server: its listener, its pair of sockets and its epoll set.
  assert.equal(countServerDescriptors(child), before + 4);
  assert.equal((await runningScrapes(host)).length, 1);

  host.child.kill('SIGKILL');
  await Promise.all([host.exited, scrape.closed]);
  await assert.rejects(ask(host, '/'), {code: 'ECONNREFUSED'});
  assert.equal((await get(afresh, '/profile/start')).json.pid, child);
});

test('serve outlives the console that it was typed into', {...options, skip: !isTarantool}, async (t) => {
  const host = runHost(t, `
    require('console').listen('unix/:./console') print('listening')
    require('fiber').create(function()
      local function spin() local x = 0 for i = 1, 1e6 do x = x + i % 7 end return x end
      while true do
        spin()
        collectgarbage()
        require('fiber').sleep(0)
      end
    end)`);
  assert.equal(await host.line(), 'listening');
  const terminal = connect(join(host.directory, 'console'));
  let said = '';
  terminal.on('data', (text) => { said += text; });
  terminal.write("require('ljprof').serve({port = 0}).url\n");
  [host.url] = await until(() => said.match(/http:\S+(?=\n)/));
  terminal.end();
  await once(terminal, 'close');
  await get(host, '/profile/start');
  await until(async () => (await get(host, '/profile/download?format=folded')).text.includes('spin (app.lua:'));
  assert.ok((await report(host)).running);
});
