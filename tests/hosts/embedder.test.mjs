// A C program that embeds LuaJIT.
import assert from 'node:assert/strict';
import {copyFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, get, openScrape, report} from '../http/client.mjs';
import {startEmbedder} from './applications.mjs';
import {START, folded, memoryMb, profileOnce, readStreamed, stacksWith, untilSeen, underLoad} from './profiling.mjs';

const options = {timeout: 120000};

test('time between Lua calls has native stacks with no stale Lua frames', options, async (t) => {
  const host = await startEmbedder(t);
  await underLoad(() => host.load(0.5, 1), async () => {
    await profileOnce(host, 0.2);
    await get(host, START);
    await untilSeen(host, /;main;.*call_handler.*;add_up .*;spell /, /burn_between_calls/);
  });
  for (const stack of stacksWith(await folded(host), /burn_between_calls/)) {
    assert.match(stack, /;main;work;burn_between_calls \d+$/);
    assert.doesNotMatch(stack, /\.lua|\[/);
  }
  assert.ok((await report(host)).outside_vm > 0);
});

test('stack dumps cut no sleep short, and their memory goes back', options, async (t) => {
  const host = await startEmbedder(t);
  await underLoad(() => host.load(0.5, 1), async () => {
    for (let i = 0; i < 5; i++) await Promise.all([1, 2, 3, 4].map(() => get(host, '/profile/stack')));
  });
  // A sanitizer keeps freed memory on purpose.
  if (process.env.ASAN_OPTIONS) return;
  // With libc's debug information, symbolizing one dump takes more than this.
  assert.ok(memoryMb(host.child.pid) < 10, `${memoryMb(host.child.pid)} MiB`);
});

test('lua_close ends sampling and serving, completes the file, and a new VM starts afresh', options, async (t) => {
  const host = await startEmbedder(t);
  assert.equal(await host.evaluate("ljprof.start({interval = 0.1, path = 'out.bin'})"), 'true');
  const scrape = await openScrape(t, host);
  await host.load(0.2, 1);
  host.send('close\nopen');
  assert.equal(await host.evaluate("require('ljprof').report().running"), 'false');
  await scrape.closed;
  await assert.rejects(ask(host, '/'), {code: 'ECONNREFUSED'});
  assert.equal(readStreamed(host).isComplete, true);

  for (let i = 0; i < 30; i++) {
    host.send("assert(require('ljprof').serve({port = 0})) assert(require('ljprof').start({interval = 0.1}))");
    host.send('for i = 1, 1e4 do tostring(i) end\nclose\nopen');
  }
  host.send("dofile('app.lua')");
  host.url = await host.line();
  await host.line();
  await get(host, START);
  await underLoad(() => host.load(0.2, 1), () => untilSeen(host, /;add_up /));
  host.child.stdin.end();
  assert.deepEqual(await host.exited, [0, null]);
});

test('a second VM is refused, is not taken for the first, and closes without harm', options, async (t) => {
  const host = await startEmbedder(t);
  await get(host, START);
  host.send('open');
  for (const call of ['start()', 'stop()', 'serve({port = 0})']) {
    assert.match(await host.evaluate(`require('ljprof').${call}`), /^nil\t.*another Lua VM/);
  }
  host.send('function handle(n) local sum = 0 for i = 1, n do sum = sum + tostring(i) end return sum end');
  await underLoad(() => host.load(0.2, 1), () => untilSeen(host, /call_handler/));
  assert.deepEqual(stacksWith(await folded(host), /call_handler.*\.lua/), []);
  host.send('close');
  await underLoad(() => host.load(0.2, 1), () => untilSeen(host, /;add_up /));
});

test('lua_close also ends a second copy of the library', options, async (t) => {
  const host = await startEmbedder(t);
  copyFileSync(join(process.env.LJPROF_BUILD, 'lib/ljprof/core.so'), join(host.directory, 'copy.so'));
  const url = await host.evaluate("package.loadlib('./copy.so', 'luaopen_ljprof_core')().serve({port = 0}).url");
  await get({url}, START);
  host.send('close\nopen');
  await host.evaluate('true');
  await assert.rejects(ask({url}, '/'), {code: 'ECONNREFUSED'});
});
