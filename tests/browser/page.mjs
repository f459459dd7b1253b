// Opens the viewer in the Chromium on PATH, or with LJPROF_BROWSER=firefox in Firefox,
// and works it as a user would.
import {existsSync, readFileSync} from 'node:fs';
import {basename, delimiter, join} from 'node:path';
import playwright from 'playwright-core';

const IDLE_MS = 300;

/** Starting a browser is slow, so tests that follow each other share one. Each page has storage of its own. */
const shared = {browser: null, pages: 0, idleTimer: null};

function findProgram(...names) {
  const found = process.env.PATH.split(delimiter).flatMap((directory) => names.map((name) => join(directory, name)))
    .find(existsSync);
  if (!found) throw new Error(`no ${names[0]} on PATH`);
  return found;
}

function launch() {
  // Playwright's plain `firefox` needs a patched build; this one speaks WebDriver BiDi to a stock one.
  if (process.env.LJPROF_BROWSER === 'firefox') {
    return playwright._bidiFirefox.launch({executablePath: findProgram('firefox', 'firefox-esr')});
  }
  return playwright.chromium.launch({executablePath: findProgram('chromium'), args: ['--disable-gpu', '--disable-quic']});
}

function closeBrowser() {
  shared.browser.then((browser) => browser.close());
  shared.browser = null;
}

async function newPage(t, options) {
  clearTimeout(shared.idleTimer);
  shared.browser ??= launch();
  shared.pages++;
  const opening = shared.browser.then((browser) => browser.newPage(options));
  t.after(async () => {
    try {
      await (await opening).context().close();
    } finally {
      // An open browser would keep the process alive after the last test.
      if (--shared.pages === 0) shared.idleTimer = setTimeout(closeBrowser, IDLE_MS);
    }
  });
  return opening;
}

/** `problems` gathers exceptions and console errors, which include breaches of the viewer's policy. */
export async function openPage(t, url, options = {}) {
  const page = await newPage(t, {viewport: {width: 1280, height: 800}, ...options});
  const problems = [];
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('console', (message) => {
    if (message.type() === 'error') problems.push(message.text());
  });
  await page.goto(url);
  return {page, problems};
}

/** Opens the tab Profile, where the plain address may open the findings. */
export const openProfiles = (t, host, options) => openPage(t, `${host.url}/#id=`, options);

export const press = (page, name) => page.getByRole('button', {name, exact: true}).click();

/** Waits until the element is visible and has the text. */
export const sees = (page, selector, hasText) => page.locator(selector, {hasText}).waitFor();

export const gone = (page, selector) => page.locator(selector).waitFor({state: 'hidden'});

export const textOf = (page, selector) => page.locator(selector).textContent();

/** Drags over the time strip, between two fractions of its width. */
export async function drag(page, from, to) {
  const strip = page.locator('#strip canvas');
  await strip.waitFor();
  const {width} = await strip.boundingBox();
  await strip.hover({position: {x: width * from, y: 20}});
  await page.mouse.down();
  await strip.hover({position: {x: width * to, y: 20}});
  await page.mouse.up();
  await sees(page, '#whole');
}

/** Records at least 200 samples, and waits for the final graph. */
export async function record(page) {
  await page.getByLabel('Interval in milliseconds').fill('4');
  await press(page, 'Start');
  await sees(page, '#toggle', /^Stop$/);
  await sees(page, '#status', 'Recording');
  await sees(page, '#counters', /([2-9]\d\d|,\d\d\d) samples/);
  await sees(page, '#graph');
  await press(page, 'Stop');
  await sees(page, '#toggle', /^Start$/);
  await page.locator('#status').waitFor({state: 'hidden'});
}

/** Returns the path of the file. */
export async function download(page, format) {
  const [file] = await Promise.all([page.waitForEvent('download'), page.getByRole('link', {name: format}).click()]);
  return file.path();
}

export const downloadBytes = async (page, format) => readFileSync(await download(page, format));

/** Drops a file on the viewer. */
export async function drop(page, name, content) {
  const dataTransfer = await page.evaluateHandle(([fileName, base64]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], fileName));
    return transfer;
  }, [name, Buffer.from(content).toString('base64')]);
  await page.dispatchEvent('body', 'dragover', {dataTransfer});
  await sees(page, '#drop', '32 MiB');
  await page.dispatchEvent('#drop', 'drop', {dataTransfer});
}

/** Drops a file, and waits until it is the profile on show. */
export async function openFile(page, name, content) {
  await drop(page, name, content);
  await page.waitForFunction((label) => document.querySelector('#profile').selectedOptions[0]?.text === label, name);
}

/** A table's rows, each as its cells joined by ` | `. */
export const rowsOf = (page, selector) => page.locator(`${selector} tbody tr`).evaluateAll(
  (rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(' | ')));

/** How many pixels of the graph have a colour of style.css. */
export const countPixels = (page, look) => page.evaluate((name) => {
  const canvas = document.querySelector('#flame canvas');
  const colour = parseInt(getComputedStyle(canvas).getPropertyValue(`--${name}`).trim().slice(1), 16);
  const pixels = new DataView(canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data.buffer);
  let count = 0;
  for (let at = 0; at < pixels.byteLength; at += 4) count += pixels.getUint32(at) >>> 8 === colour;
  return count;
}, look);

/**
 * Moves the pointer down the graph, at a fraction of its width, until the tooltip names a matching
 * frame. Returns the tooltip's text, or null at the bottom.
 */
export async function pointAt(page, fraction, pattern) {
  const canvas = page.locator('#flame canvas');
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
  const directory = process.env.LJPROF_SCREENSHOTS;
  if (!directory) return;
  await page.screenshot({path: join(directory, `${basename(process.env.LJPROF_HOST)}-${name}.png`), fullPage: true});
}
