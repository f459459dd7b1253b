// Slow requests, parked tasks and the request clock in the viewer.
import assert from 'node:assert/strict';
import test from 'node:test';
import {OBEDIENT, startHost} from '../http/host.mjs';
import {openProfiles, press, screenshot, sees} from './page.mjs';

const APPLICATION = `
local function wait_for_bank() coroutine.yield() end
rawset(_G, 'begin', function(route)
  local resume = coroutine.wrap(function() ljprof.with_labels({route = route}, wait_for_bank) end)
  resume()
  rawset(_G, 'finish', resume)
end)
${OBEDIENT}`;

test('a slow request opens its own graph, and the parked view counts anew', async (t) => {
  const host = await startHost(t, APPLICATION);
  const {page, problems} = await openProfiles(t, host);
  await press(page, 'Parked');
  await sees(page, '#notice', 'Nothing is parked');
  await press(page, 'Requests');
  await sees(page, '#requests-page', 'Start sampling to keep');
  await press(page, 'Start sampling');
  await sees(page, '#requests-page', 'No request has been slow yet');

  await host.evaluate("begin('<b>/pay')");
  await sees(page, '#requests-page tbody', /still running.*route: <b>\/pay/);
  await screenshot(page, 'requests');
  await press(page, 'route: <b>/pay');
  await sees(page, '#functions', 'wait_for_bank');
  await sees(page, '#values', /0\.0% running, 100(\.0)?% waiting/);
  await sees(page, '#states', 'Parked');
  await screenshot(page, 'request');
  assert.match(await page.locator('#formats a').first().getAttribute('href'), /requests\/download.*request=\d+/);
  await page.reload();
  await sees(page, '#functions', 'wait_for_bank');

  await press(page, 'Parked');
  await sees(page, '#counters', /^1 parked/);
  await sees(page, '#functions', 'wait_for_bank');
  await screenshot(page, 'parked');
  await host.evaluate('finish()');
  await press(page, 'Parked');
  await sees(page, '#notice', 'Nothing is parked');
  await press(page, 'Requests');
  await press(page, 'Show all of them in one graph');
  await sees(page, '#functions', 'wait_for_bank');
  assert.deepEqual(problems, []);

  await page.goto(`${host.url}/#id=request-${host.child.pid}000999`);
  await sees(page, '#notice', 'That request is gone');
});
