// A signal at every instruction of some requests' lives on nginx, which also slows them down for ljprof-parked.
import assert from 'node:assert/strict';
import {test} from 'node:test';

import {ask, get} from '../http/client.mjs';
import {CHURN, assertUnmixed, startShop} from './shop.mjs';

// The error keeps run() from ending its order.
const STEPS = `
  location /begin { log_by_lua_block { pcall(require('stepped').run, error, 'everywhere') } return 200; }
  location /end { content_by_lua_block { ngx.print((require('stepped').run(require('stepped').nothing, 'end'))) } }`;

test('no crash and no mixed stack, from accept to close', {timeout: 300000}, async (t) => {
  const {profiler, site, visit, errors} = await startShop(t, {workerCount: 1, locations: CHURN + STEPS, tracer: process.env.LJPROF_STEPPER});
  async function visitBoth() {
    const answers = await Promise.all(['/left', '/right'].map((path) => ask(site, path, {signal: t.signal})));
    assert.deepEqual(answers.map(({status}) => status), [204, 204]);
  }
  await visitBoth();
  await get(profiler, '/profile/start?clock=request&interval=1');
  await visit('/begin');
  await visitBoth();
  await visit('/end', {signal: t.signal});
  const {json: report} = await get(profiler, '/profile/stop');
  const seen = await assertUnmixed(profiler);
  t.diagnostic(`${report.samples} samples: ${[...seen].join(', ')}`);
  for (const shape of ['entry', 'thread', 'abandoned', 'entry wrapped', 'filter', 'log']) assert.ok(seen.has(`running ${shape}`), shape);
  assert.ok(seen.has('parked entry wrapped'));
  assert.equal(errors(), '');
});
