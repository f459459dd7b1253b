// The figures of memory and the view `retained` over HTTP: on a stuck VM, in a group, and in `go tool pprof`.
import assert from 'node:assert/strict';
import {readdirSync, readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {ask, assertRefused, foldedCount, get, until} from './client.mjs';
import {BUSY, isTarantool, OBEDIENT, scratchDirectory, startHost} from './host.mjs';
import {pprof} from './pprof.mjs';

const RETAINED = '/profile/heap?view=retained';
const LEAK = "require('leaks').KINDS[2].grow(5000) collectgarbage() print('ready') ";
const bytesAt = (text, path) => foldedCount(text.split('\n').filter((line) => line.startsWith(path)).join('\n'));

async function startReady(t, script, options) {
  const host = await startHost(t, script, options);
  assert.equal(await host.line(), 'ready');
  return host;
}

test('a VM that is stuck in a compiled loop tells who holds its memory', async (t) => {
  const host = await startReady(t, `local hoard = ('h'):rep(3e6) ${LEAK}${BUSY} print(hoard)`);
  await until(async () => (await get(host, '/profile/stack')).text.includes('spin'));
  const {text} = await get(host, `${RETAINED}&format=folded`);
  assert.ok(bytesAt(text, 'app.cache;upvalue sessions;[*];payload ') > 5e6, text);
  assert.ok(bytesAt(text, 'main coroutine;coroutine in app.lua:0;local hoard ') + bytesAt(text, 'registry;[*];coroutine in app.lua:0;local hoard ') > 3e6, text);
  assert.match((await pprof(host, '-top', host.url + RETAINED)).stdout, /Type: inuse_space[^]*cum%\n.* payload\n/);
  const {json: opened} = await get(host, '/profile/open', {method: 'POST', body: (await get(host, RETAINED)).bytes});
  assert.equal(opened.report.view, 'retained');
  assert.ok((await get(host, '/profile/memory')).json.lua_heap > 8e6);
  assertRefused(await ask(host, `${RETAINED}&max_pause=0`), 409, /would pause it for about [\d.]+ ms/);
  assertRefused(await ask(host, RETAINED, {headers: {'Sec-Fetch-Site': 'cross-site'}}), 403, /site/);
});

test('the copy holds no descriptor, goes first for the OOM killer, and its death is only an error', async (t) => {
  const host = await startReady(t, `rawset(_G, 'many', {}) for i = 1, 3e6 do many[i] = {} end print('ready') ${OBEDIENT}`);
  const read = (path) => readFileSync(`/proc/${path}`, 'utf8');
  const {pid} = host.child;
  const findCopy = () => readdirSync(`/proc/${pid}/task`).flatMap((task) => read(`${pid}/task/${task}/children`).split(' '))
    .find((child) => child && read(`${child}/oom_score_adj`) === '1000\n' && process.kill(Number(child), 'SIGSTOP'));
  let answer = null;
  const copy = await until(() => {
    answer ??= ask(host, RETAINED).then((done) => { answer = null; return done; });
    try {
      const found = findCopy();
      return found && readdirSync(`/proc/${found}/fd`) && !read(`${found}/stat`).includes(') Z') && found;
    } catch {
      return false;
    }
  });
  assert.deepEqual(readdirSync(`/proc/${copy}/fd`).filter((fd) => fd !== '0'), []);
  await get(host, '/profile/memory');
  const refusal = answer;
  process.kill(Number(copy), 'SIGKILL');
  assertRefused(await refusal, 503, /was killed/);
  assert.equal(await host.evaluate('#many'), '3000000');
});

test('a group adds up its members, and its history has the points of each', async (t) => {
  const options = `{port = 0, group = '${join(scratchDirectory(t), 'group')}'}`;
  const [host, other] = [await startReady(t, LEAK + OBEDIENT, options), await startReady(t, LEAK + OBEDIENT, options)];
  const leaked = async (query) => bytesAt((await get(host, `${RETAINED}&format=folded${query}`)).text, 'app.cache;');
  const parts = [await leaked(`&label=worker:${host.child.pid}`), await leaked(`&worker=${other.child.pid}`)];
  assert.ok(Math.min(...parts) > 5e6);
  assert.equal(await leaked(''), parts[0] + parts[1]);
  const {json: memory} = await get(host, '/profile/memory');
  assert.equal(memory.rss, memory.workers[0].rss + memory.workers[1].rss);
  assertRefused(await ask(host, '/profile/memory/history'), 409, /history\/start/);

  await get(host, '/profile/history/start');
  const points = async (query = '') => (await get(host, `/profile/memory/history${query}`)).json;
  const ofOther = async () => (await points()).filter(({pid}) => pid === other.child.pid);
  const [first] = await until(async () => (await ofOther()).length > 0 && ofOther());
  await other.evaluate("require('leaks').KINDS[1].grow(20000)");
  await until(async () => (await ofOther()).at(-1).lua_heap > first.lua_heap + 2e7);
  const times = (await points()).map(({time}) => time);
  assert.deepEqual(times, times.toSorted());
  assert.ok((await points(`?from=${first.time + 0.002}`)).every(({time}) => time > first.time));
});

if (isTarantool) {
  test("Tarantool's arenas are among the figures", async (t) => {
    const host = await startReady(t, `server:close() box.cfg({log = 'log', wal_mode = 'none'})
      local space = box.schema.create_space('s') space:create_index('id')
      assert(ljprof.serve({port = server.port}))
      for i = 1, 60000 do space:insert({i, ('t'):rep(1000)}) end print('ready')`);
    await until(async () => (await get(host, '/profile/memory')).json.memtx > 6e7);
  });
}
