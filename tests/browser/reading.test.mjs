// Searching, the application's view, comparing, focus and narrow windows, on files whose figures are known.
import assert from 'node:assert/strict';
import test from 'node:test';
import {OBEDIENT, startHost} from '../http/host.mjs';
import {countPixels, openFile, openProfiles, pointAt, press, rowsOf, screenshot, sees, textOf} from './page.mjs';

const PATH = '/usr/local/share/applications/the-shop/releases/2024-05-01/lib';
const [HANDLE, RENDER, PARSE] = ['handle', 'render_page', 'parse'].map((name, i) => `${name} (${PATH}/app.lua:${i + 1}0)`);
const START = `main;lua_pcall;${HANDLE}`;

const folded = (stacks) => stacks.map(([stack, count]) => `${stack} ${count}\n`).join('');

const ODD_NAMES = folded([
  [`${START};${RENDER};[compiled]`, 380], [`${START};${RENDER};lj_tab_new;lj_alloc_malloc`, 100],
  [`${START};${RENDER};[trace exit]`, 4], [`${START};${PARSE}`, 200], [`${START};${PARSE};[GC];gc_sweep`, 96],
  [`${START};${PARSE};pcall;xpcall;a.b:c (x+y[1].lua:7)`, 50], [`${START};pcall`, 20],
  [`${START};${PARSE};operator new[](unsigned long)`, 30], [`${START};${PARSE};libz.so.1+0x1a2b`, 40],
  [`${START};std::vector<int*>::at(size_t) const`, 30], ['main;poll', 50],
]);

/** The same script, where it lies in `directory` and begins `shift` lines later. */
const script = (directory, shift, counts) => folded(Object.entries(counts).map(([name, [line, count]]) =>
  [`handle (${directory}/app.lua:${1 + shift});${name} (${directory}/app.lua:${line + shift})`, count]));

test('reading known profiles', async (t) => {
  // Unnamed, the host's own chunks would get a name that is too long for a narrow window.
  const host = await startHost(t, OBEDIENT.replace('loadstring(line)', "loadstring(line, '=input')"));
  const {page, problems} = await openProfiles(t, host);
  await sees(page, '#notice', 'No profile yet');
  await openFile(page, 'odd.folded', ODD_NAMES);
  const search = page.getByLabel('Search');
  const everyFrame = page.getByLabel('Show every frame');
  const names = async () => (await rowsOf(page, '#functions')).map((row) => row.split(' | ')[0]);
  const step = (name, work) => t.test(name, async () => {
    await page.evaluate(() => new Promise((resolve) => {
      addEventListener('hashchange', resolve, {once: true});
      location.hash = 'id=file1';
    }).then(() => {}));
    await work();
    assert.deepEqual(problems, []);
  });

  await step("it opens in the application's view", async () => {
    assert.equal((await rowsOf(page, '#functions'))[0], `${RENDER} | 48.0% | 48.4% | 79.2%`);
    assert.doesNotMatch((await names()).join(), /lj_|gc_sweep|0x|lua_pcall/);
    await everyFrame.check();
    assert.equal((await rowsOf(page, '#functions'))[0], `${RENDER} | 38.0% | 48.4% | 100.0%`);
    assert.match((await names()).join(), /lj_alloc_malloc.*gc_sweep.*0x1a2b.*lua_pcall/);
  });

  await step('a search for any name that is shown finds its total', async () => {
    for (const [showsAll, count] of [[false, 12], [true, 17]]) {
      await everyFrame.setChecked(showsAll);
      const rows = await rowsOf(page, '#functions');
      assert.equal(rows.length, count);
      for (const row of rows) {
        const [name, , total] = row.split(' | ');
        await search.fill(name);
        assert.equal(await textOf(page, '#matched'), `${total} matched`, name);
      }
      await search.fill('');
    }
    for (const [text, share] of [['parse (app.lua:30)', '41.6%'], ['[JIT compiler]', '0.0%'], ['y[1].lua', '5.0%']]) {
      await search.fill(text);
      assert.equal(await textOf(page, '#matched'), `${share} matched`, text);
    }
    await search.fill('pcall');
    await press(page, 'Include longer names');
    assert.deepEqual((await names()).sort(), ['lua_pcall', 'pcall', 'xpcall']);
  });

  await step('a hidden function says why it has no figures', async () => {
    await search.fill('lj_tab_new');
    await sees(page, '#functions p', /lj_tab_new matches. It is hidden.*Show every frame/);
    await search.fill('');
    await page.locator('#functions button', {hasText: 'operator new'}).click();
    await page.getByLabel('Hide C frames').check();
    await sees(page, '#amounts', 'It is hidden. Untick “Hide C frames”');
  });

  await step('the zoom outlasts a change of frames', async () => {
    await page.locator('#hottest button').click();
    await everyFrame.check();
    assert.equal(await textOf(page, '#focus'), `48.4% of the profile is in ${RENDER}`);
    await pointAt(page, 0.1, /^lj_tab_new/);
    await page.mouse.down();
    await page.mouse.up();
    await sees(page, '#focus', 'is in lj_tab_new');
    await everyFrame.uncheck();
    assert.equal(await textOf(page, '#focus'), `48.4% of the profile is in ${RENDER}`);
  });

  await step('a double click zooms once, and Escape takes the tooltip along', async () => {
    await pointAt(page, 0.3, /^parse/);
    const {x, y, width} = await page.locator('#outline').boundingBox();
    await page.mouse.dblclick(x + width * 0.9, y + 10);
    assert.equal(await textOf(page, '#focus'), `41.6% of the profile is in ${PARSE}`);
    await page.mouse.move(x + width * 0.8, y + 10);
    await sees(page, '#tooltip');
    await page.keyboard.press('Escape');
    assert.ok(await page.locator('#tooltip').isHidden());
  });

  await step("the keyboard's focus goes on from a control that disappears", async () => {
    await page.locator('#callers button').press('Enter');
    await sees(page, '#details h2:focus', HANDLE);
    await page.locator('#hottest button').click();
    await page.locator('#reset').press('Enter');
    await sees(page, '#flame canvas:focus');
  });

  await step('a narrow window keeps names, lines and shares', async () => {
    const route = `GET ${PATH}/${'and/on/'.repeat(4)}`;
    await host.evaluate(`ljprof.start({interval = 4}), ljprof.with_labels({route = '${route}'}, loadstring(
      'repeat for _ = 1, 1e6 do end until ljprof.report().samples > 9', '@${PATH}/app.lua')), ljprof.stop()`);
    await page.getByLabel('Profile', {exact: true}).selectOption('1');
    await sees(page, '#values', route);
    const listCut = (selector) => page.locator(selector).evaluateAll((parts) => {
      if (parts.length === 0) throw new Error('nothing to look at');
      return parts.filter((part) => part.scrollWidth > part.clientWidth + 1 ||
        part.getBoundingClientRect().right > part.closest('td, .chip').getBoundingClientRect().right,
      ).map((part) => part.textContent);
    });
    for (const width of [900, 390]) {
      await page.setViewportSize({width, height: 800});
      assert.deepEqual(await listCut('.chip b'), []);
      assert.deepEqual(await listCut('.bare:is(.name *), .name .file + span, .fitted .file + span, td.number'), []);
      await page.waitForFunction(() => document.documentElement.scrollWidth <= innerWidth);
    }
    await screenshot(page, 'narrow');
    await page.setViewportSize({width: 1280, height: 800});
  });

  await step('a comparison matches moved functions, and marks what may be chance', async () => {
    await openFile(page, 'before', script('/v1', 0, {parse: [5, 800], render: [9, 170], log: [14, 20], old: [20, 10]}));
    await openFile(page, 'after', script('/opt/v2', 3, {parse: [5, 800], render: [9, 340], log: [14, 20]}));
    await page.getByLabel('Compare with').selectOption('before');
    assert.deepEqual(await rowsOf(page, '#functions'), [
      'parse (/opt/v2/app.lua:8) | 69.0% | 69.0% | −11.0 | −11.0',
      'render (/opt/v2/app.lua:12) | 29.3% | 29.3% | +12.3 | +12.3',
      'log (/opt/v2/app.lua:17) | 1.7% | 1.7% | −0.3 | −0.3',
      'handle (/opt/v2/app.lua:4) | 0.0% | 100.0% | 0.0 | 0.0',
      'old (/v1/app.lua:20) | 0.0% | 0.0% | −1.0 | −1.0']);
    assert.deepEqual(await page.locator('.chance').allTextContents(), ['−0.3', '−0.3']);
    assert.ok(await countPixels(page, 'more3') > 1000);
    await screenshot(page, 'chance');
    await page.locator('#functions button', {hasText: 'old'}).click();
    await sees(page, '#amounts', 'It is only in the baseline. Its total there is 1.0%.');

    for (let clicks = 0; clicks < 2; clicks++) await press(page, /Δ self/);
    await page.getByLabel('Compare with').selectOption('nothing');
    assert.match((await names())[0], /^parse/);

    await openFile(page, 'few', script('/v1', 0, {parse: [5, 7], render: [9, 3]}));
    await page.getByLabel('Compare with').selectOption('before');
    assert.match(await pointAt(page, 0.9, /^render/), /\+13.0 points, within chance/);
    assert.equal(await countPixels(page, 'more3'), 0);
  });

  await step('sorting goes back to the first row', async () => {
    await openFile(page, 'many', folded(Array.from({length: 40}, (_, i) => [`f${i} (a.lua:${i + 1})`, i + 1])));
    const table = page.locator('#functions');
    await table.evaluate((element) => new Promise((resolve) => {
      Object.assign(element, {onscroll: () => resolve(), scrollTop: 300});
    }));
    await press(page, 'Total');
    assert.equal(await table.evaluate((element) => element.scrollTop), 0);
  });
});
