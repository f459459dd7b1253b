// VMs come and go under clients, above all for ThreadSanitizer to watch.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {ask, foldedCount, get, report} from '../http/client.mjs';
import {runThreaded} from './threaded.mjs';

const ROUNDS = 6;

test('VMs attach and end beside clients that start, stop and download', async (t) => {
  const host = runThreaded(t);
  await host.attach(0, 'worker blocked');
  await host.on(0, 'app.spend_sanitized(0.001)');
  await host.serve(0);
  await get(host, '/profile/history/start?interval=1');
  await get(host, '/profile/start?interval=1');

  let isDone = false;
  async function comeAndGo() {
    // Two come before the older ones end, so the first VM changes in each round.
    for (let round = 0, old = [0]; round < ROUNDS; round++) {
      const fresh = round % 2 === 0 ? [2, 3] : [0, 1];
      for (const thread of fresh) {
        host.open(thread, 'worker blocked');
        host.send(`${thread} assert(ljprof.attach()) app.spend_sanitized(0.001) print() app.spend_sanitized(0.03)`);
      }
      for (let i = 0; i < fresh.length; i++) await host.line();
      for (const thread of old) host.send(...(thread + round) % 3 === 0 ? [] : [`${thread} close`], `${thread} exit`);
      for (const thread of old) await host.end(thread);
      old = fresh;
    }
    isDone = true;
  }
  async function keepAsking(paths) {
    do {
      for (const path of paths) assert.notEqual((await ask(host, path)).status, 500, path);
    } while (!isDone);
  }
  await Promise.all([comeAndGo(), ...[
    ['/debug/pprof/profile?seconds=0.05', '/metrics', '/profile/memory'],
    ['/profile/download?format=folded', '/profile/history/stop', '/profile/history/start?interval=2&clock=wall'],
    ['/profile/heap/start', '/profile/parked', '/profile/heap/stop'],
  ].map(keepAsking)]);

  await get(host, '/profile/history/stop');
  // Only now: the wall clock reads a blocked thread's labels, and checks that by a clock, which no sanitizer sees.
  for (const thread of [0, 1]) host.send(`${thread} ljprof.with_labels({a = ${thread}}, app.spend_sanitized, 0.03)`);
  for (const thread of [0, 1]) await host.on(thread, 'true');
  await get(host, '/profile/stop');
  const {samples, overruns} = await report(host);
  assert.ok(samples > 0);
  assert.equal(foldedCount((await get(host, '/profile/download?format=folded')).text), samples + overruns);
  await host.end(0, 'close', 'exit');
  await host.end(1, 'close', 'exit');
  host.child.stdin.end();
  assert.deepEqual(await host.exited, [0, null]);
});
