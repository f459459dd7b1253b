// Opens the viewer in the Chromium on PATH, and works it as a user would.
import {existsSync} from 'node:fs';
import {basename, delimiter, join} from 'node:path';
import {chromium} from 'playwright-core';

function findChromium() {
  const found = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium')).find(existsSync);
  if (!found) throw new Error('no chromium on PATH');
  return found;
}

/** `problems` gathers exceptions and console errors, which include breaches of the page's policy. */
export async function openPage(t, url, options = {}) {
  const browser = await chromium.launch({executablePath: findChromium(), args: ['--disable-gpu', '--disable-quic']});
  t.after(() => browser.close());
  const page = await browser.newPage({viewport: {width: 1280, height: 800}, ...options});
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => {
    if (message.type() === 'error') problems.push(message.text());
  });
  await page.goto(url);
  return {page, problems};
}

export const press = (page, name) => page.getByRole('button', {name, exact: true}).click();

/** Waits until the element is visible and has the text. */
export const sees = (page, selector, hasText) => page.locator(selector, {hasText}).waitFor();

/** Records at least 200 samples, and waits for the final graph. */
export async function record(page) {
  await page.getByLabel('Interval in milliseconds').fill('4');
  await press(page, 'Start');
  await sees(page, '#status', 'Recording');
  await sees(page, '#counters', /([2-9]\d\d|,\d\d\d) samples/);
  await sees(page, '#graph');
  const finalData = page.waitForResponse(
    async (response) => response.url().includes('/data?') && !(await response.json()).report.running);
  await press(page, 'Stop');
  await finalData;
  await sees(page, '#status', 'Profile');
}

/**
 * Moves the pointer down the graph, at a fraction of its width, until the tooltip names a matching
 * frame. Returns the tooltip's text, or null at the bottom.
 */
export async function pointAt(page, fraction, pattern) {
  const canvas = page.locator('canvas');
  const {width, height} = await canvas.boundingBox();
  for (let y = 10; y < height; y += 20) {
    await canvas.hover({position: {x: width * fraction, y}});
    const tooltip = page.locator('#tooltip');
    const text = await tooltip.isVisible() ? await tooltip.innerText() : '';
    if (pattern.test(text)) return text;
  }
  return null;
}

export async function screenshot(page, name) {
  const folder = process.env.LJPROF_SCREENSHOTS;
  if (!folder) return;
  await page.screenshot({path: join(folder, `${basename(process.env.LJPROF_HOST)}-${name}.png`), fullPage: true});
}
