// The compiler's sites: in their tab, under the hot line, and in a saved page.
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';

import {get, until} from '../http/client.mjs';
import {startHost} from '../http/host.mjs';
import {openPage, openProfiles, press, rowsOf, screenshot, sees} from './page.mjs';

const SOURCE = `local function score() local x = 0
  for i = 1, 2e5 do
    local function add() return 1 end
  end
end
while true do score() end`;

async function seesNote(page) {
  await sees(page, '#lines .site', 'Not compiled: NYI: bytecode FNEW Line 3');
  const rows = await rowsOf(page, '#lines');
  assert.match(rows[rows.findIndex((row) => row.startsWith('Not compiled')) - 1], /<b>\.lua:3$/);
}

test('a site is shown in its tab and under its line, also in a saved page', async (t) => {
  const host = await startHost(t, `io.read() assert(loadstring([[${SOURCE}]], '=<b>.lua'))()`);
  const {page, problems} = await openProfiles(t, host);
  await press(page, 'Compiler');
  await sees(page, '#no-sites', 'Start sampling');
  await press(page, 'Start sampling');
  await sees(page, '#compiler-warnings', 'not ranked');
  await get(host, '/profile/start?interval=1');
  host.child.stdin.write('\n');
  await until(async () => (await get(host, '/profile/jit')).json.sites[0]?.share > 10);
  await get(host, '/profile/stop');
  const site = /%score \(<b>\.lua:2\)(blacklisted|aborting), \d+ abortsNYI: bytecode FNEW Line 3 creates a closure/;
  await sees(page, '#sites li:first-child', site);
  await screenshot(page, 'compiler');
  await press(page, 'Profile');
  await seesNote(page);
  await screenshot(page, 'compiler-note');
  // The server refuses the report before the first start.
  assert.deepEqual(problems.filter((problem) => !problem.includes('409')), []);

  const file = join(host.directory, 'saved.html');
  writeFileSync(file, (await get(host, '/profile/download?format=html')).bytes);
  host.child.kill('SIGKILL');
  const saved = await openPage(t, `file://${file}`);
  await seesNote(saved.page);
  await press(saved.page, 'Compiler');
  await sees(saved.page, '#sites li:first-child', site);
  assert.deepEqual(saved.problems, []);
});
