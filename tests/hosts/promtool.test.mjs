// Prometheus's own linter on /metrics, and on the sample configuration.
import assert from 'node:assert/strict';
import {spawnSync} from 'node:child_process';
import {join} from 'node:path';
import {test} from 'node:test';
import {fileURLToPath} from 'node:url';

import {get} from '../http/client.mjs';
import {startNginx} from './nginx.mjs';

function check(args, input) {
  const program = join(process.env.LJPROF_HOSTS_DIR, 'prometheus/usr/bin/promtool');
  const {status, stdout, stderr, error} = spawnSync(program, ['check', ...args], {input, encoding: 'utf8'});
  assert.equal(status, 0, error ?? stdout + stderr);
}

test('promtool accepts the metrics of a group, of one worker and of a lone process', async (t) => {
  const {site, profiler, listWorkers} = await startNginx(t, {locations: `location /alone { content_by_lua_block {
    require('ljprof').server():close()
    ngx.print(require('ljprof').serve({port = 0}).url)
  } }`});
  const texts = [await get(profiler, '/metrics'), await get(profiler, `/metrics?worker=${(await listWorkers())[0]}`)];
  texts.push(await get({url: (await get(site, '/alone')).text}, '/metrics'));
  assert.deepEqual(texts.map(({text}) => [/_group_/.test(text), /worker=/.test(text)]), [[true, true], [false, true], [false, false]]);
  for (const {text} of texts) check(['metrics'], text);
});

test('promtool accepts the sample configuration', () => {
  check(['config', fileURLToPath(new URL('../../examples/collectors/prometheus.yml', import.meta.url))]);
});
