// nginx with the Lua module, under wrk.
import assert from 'node:assert/strict';
import {readdirSync} from 'node:fs';
import {test} from 'node:test';

import {get, openScrape, until} from '../http/client.mjs';
import {startNginx} from './nginx.mjs';
import {START, profileOnce, untilSeen, underLoad} from './profiling.mjs';

const HANDLER = /ngx_process_events_and_timers;.*;search_page\.render .*;edit_distance /;

async function profileWorker(profiler) {
  await profileOnce(profiler, 0.2);
  await get(profiler, START);
  await untilSeen(profiler, HANDLER);
}

const MASTERS = {
  'in the workers only': '',
  'in the master': "require('ljprof')",
  'in the master, which profiles its own start': `
    assert(require('ljprof').start({interval = 0.1})) require('search_page') assert(require('ljprof').stop())`,
};

for (const [where, initByLua] of Object.entries(MASTERS)) {
  test(`loaded ${where}: a port for each worker, also after a reload`, {timeout: 120000}, async (t) => {
    const nginx = await startNginx(t, initByLua);
    const former = await nginx.workers();
    assert.equal(new Set([...former, nginx.child.pid]).size, 3);
    // A reload closes kept-alive connections, which wrk would count as errors.
    await underLoad(() => nginx.load(1, '-H', 'Connection: close'), async () => {
      await Promise.all(nginx.profilers.map(profileWorker));
      const scrape = await openScrape(t, nginx.profilers[0]);
      nginx.child.kill('SIGHUP');
      await Promise.all([nginx.workers(former), scrape.closed]);
      await Promise.all(nginx.profilers.map(profileWorker));
    });
    await until(() => readdirSync(`/proc/${nginx.child.pid}/task`).length === 1);
    nginx.child.kill('SIGQUIT');
    assert.deepEqual(await nginx.exited, [0, null]);
    assert.equal(nginx.errors(), '');
  });
}
