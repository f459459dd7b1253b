// The walkthrough's way from a slow route to the line that waits, on the example for this kind of host.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';

import {get, until} from '../http/client.mjs';
import {isTarantool, runHost} from '../http/host.mjs';
import {CHECKOUT, assertFails, command, succeeded} from './command.mjs';

const lineOf = (text) => 1 + readFileSync(join(CHECKOUT, 'examples/shop/payment.lua'), 'utf8').split('\n').indexOf(text);

test('the command finds the line that a route waits in, and that of a rare slow request', async (t) => {
  process.env.LJPROF_PORT = '0';
  const example = join(CHECKOUT, `examples/${isTarantool ? 'tarantool' : 'luajit'}_server.lua`);
  const host = runHost(t, `arg[0] = [[${example}]] dofile(arg[0])`);
  while (!host.url) host.url = (await host.line()).match(/^Open (\S+)\//)?.[1];
  const run = (...args) => succeeded(command(host.directory, [...args, host.url]));
  const rows = async (...args) => JSON.parse(await run('top', '--json', ...args)).rows;

  const waits = await rows('-d', '1', '--clock', 'request', '--lines', '--label', 'route:POST /pay');
  const charge = waits.find(({name}) => name === 'charge_card');
  assert.equal(charge.line, lineOf('    sleep(CHARGE_SECONDS)'));
  assert.ok(charge.self > 10 && charge.waiting > 90, JSON.stringify(charge));
  assert.match(await run('top', '-d', '0.5', '--clock', 'request', '--by', 'route'), /running +waiting +route\n[^]*POST \/pay/);
  await until(async () => (await rows('--parked')).some(({name}) => name === 'charge_card'));

  const slow = await until(async () => {
    for (const request of (await get(host, '/profile/requests')).json.filter(({running}) => !running)) {
      if ((await get(host, request.downloads.folded)).text.includes('check_for_fraud')) return request;
    }
    return undefined;
  });
  assert.match(await run('requests'), new RegExp(`${slow.id} .* s +ended .*route:POST /pay`));
  const check = (await rows('--lines', '--request', String(slow.id))).find(({name}) => name === 'check_for_fraud');
  assert.equal(check.line, lineOf('    sleep(FRAUD_CHECK_SECONDS)'));
  await assertFails(command(host.directory, ['top', '--parked', '-d', '1', host.url]), 2, /exclude/);
});
