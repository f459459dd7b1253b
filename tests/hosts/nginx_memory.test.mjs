// Who holds the memory of nginx's workers.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {foldedCount, get, openConnection, until} from '../http/client.mjs';
import {startNginx} from './nginx.mjs';

const LOCATIONS = `
  location /grow { content_by_lua_block {
    require('leaks').KINDS[tonumber(ngx.var.arg_kind)].grow(tonumber(ngx.var.arg_count))
    collectgarbage() collectgarbage()
    ngx.print(collectgarbage('count') * 1024, ' ', require('leaks').KINDS[tonumber(ngx.var.arg_kind)].path)
  } }
  location /wait { content_by_lua_block { require('leaks').waiter(5000, function() ngx.sleep(600) end) } }`;

test('each kind of leak comes first, and the master sees no child', async (t) => {
  const {site, profiler, errors} = await startNginx(t, {workerCount: 1, locations: LOCATIONS});
  const retained = async () => (await get(profiler, '/profile/heap?view=retained&format=folded')).text;
  const largest = (text) => text.trim().split('\n').sort((a, b) => foldedCount(b) - foldedCount(a))[0].replace(/ \d+$/, '');
  for (let kind = 1; kind <= 5; kind++) {
    const [, size, path] = (await get(site, `/grow?kind=${kind}&count=3000`)).text.match(/(\d+) (.*)/);
    const text = await retained();
    assert.equal(largest(text), path);
    assert.ok(Math.abs(foldedCount(text) / size - 1) < 0.05, `${foldedCount(text)} of ${size}`);
    await get(site, `/grow?kind=${kind}&count=0`);
  }
  await openConnection(t, site, 'GET /wait HTTP/1.0\r\n\r\n');
  await until(async () => /^registry;\[\*\];\[\*\];coroutine in leaks.lua:\d+;local backlog;/.test(largest(await retained())));
  assert.equal(errors(), '');
});
