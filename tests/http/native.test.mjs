// Memory from malloc, over HTTP and in a group.
import assert from 'node:assert/strict';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, foldedCount, get} from './client.mjs';
import {OBEDIENT, scratchDirectory, startHost} from './host.mjs';

const MIB = 2 ** 20;

test('without the preload, the answer says how to get it', async (t) => {
  const host = await startHost(t);
  assertRefused(await ask(host, '/profile/heap/start?native=true'), 503, /LD_PRELOAD=\/.*\/ljprof\/malloc\.so$/);
  await get(host, '/profile/heap/start');
  assertRefused(await ask(host, '/profile/heap?view=native'), 400, /without the option 'native'/);
});

test("a group adds up its members' leaks", async (t) => {
  process.env.LD_PRELOAD = `${process.env.LJPROF_BUILD}/lib/ljprof/malloc.so`;
  t.after(() => delete process.env.LD_PRELOAD);
  const options = `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`;
  const hosts = [await startHost(t, OBEDIENT, options), await startHost(t, OBEDIENT, options)];
  await get(hosts[0], '/profile/heap/start?native=true&every=8192');
  await Promise.all(hosts.map((host, index) => host.evaluate(`require('leaky').leak(${index + 1}, ${MIB})`)));
  async function leaked(query) {
    const {text} = await get(hosts[0], `/profile/heap?format=folded&${query}`);
    return foldedCount(text.split('\n').filter((line) => line.includes('leaky_fill')).join('\n'));
  }
  assert.equal(await leaked('view=native'), 3 * MIB);
  assert.equal(await leaked(`view=native&worker=${hosts[1].child.pid}`), 2 * MIB);
  assert.equal(await leaked('view=allocated'), 0);
});
