// Times the viewer on 100,000 distinct stacks.
/* global document, window, requestAnimationFrame, MouseEvent */
import assert from 'node:assert/strict';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import test from 'node:test';
import {openProfiles, sees} from '../browser/page.mjs';
import {startHost} from '../http/host.mjs';

const STACKS = 100000;
const FUNCTIONS = 5000;
const RUNS = 5;
const CALLEES = 6;

/** Random walks through a call graph in which some callees are far more likely than others. */
function foldedText() {
  let seed = 1;
  const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
  const stacks = new Set();
  while (stacks.size < STACKS) {
    const names = [];
    for (let id = 0, depth = 8 + random() * 16; names.length < depth;) {
      names.push(id % 4 === 3 ? `c_${id}` : `f${id} (m${id % 97}.lua:${id})`);
      id = (id * 31 + 1 + Math.floor(random() ** 10 * CALLEES) * 577) % FUNCTIONS;
    }
    stacks.add(names.join(';'));
  }
  return [...stacks].map((stack) => `${stack} ${1 + Math.floor(random() * 3)}\n`).join('');
}

/** Runs in the viewer. Each time ends once the canvas has its pixels and the viewer its layout. */
function installTimers() {
  const canvas = document.querySelector('#flame canvas');
  const since = (began) => {
    canvas.getContext('2d').getImageData(0, 0, 1, 1);
    document.body.getBoundingClientRect();
    return performance.now() - began;
  };
  const time = async (action) => {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve, 50)));
    const began = performance.now();
    action();
    return since(began);
  };
  const enter = (selector, type, value) => time(
    () => Object.assign(document.querySelector(selector), {value}).dispatchEvent(new Event(type)));
  const drawn = new Promise((resolve) => new window.MutationObserver((_, observer) => {
    observer.disconnect();
    const answer = performance.getEntriesByType('resource').find(({name}) => name.includes('/open'));
    resolve(since(answer.responseEnd));
  }).observe(document.querySelector('#legend'), {childList: true}));
  window.timers = {
    drawn: () => drawn,
    zoom: (fraction, row) => time(() => {
      const {left, top, width} = canvas.getBoundingClientRect();
      canvas.dispatchEvent(new MouseEvent('click', {clientX: left + width * fraction, clientY: top + 20 * row + 10}));
    }),
    reset: () => time(() => document.querySelector('#reset').click()),
    search: (text) => enter('#search', 'input', text),
    order: (value) => enter('#order', 'change', value),
  };
}

test('the viewer on a large profile', async (t) => {
  const host = await startHost(t);
  const file = join(host.directory, 'large.folded');
  writeFileSync(file, foldedText());
  const times = {drawn: [], zoom: [], reset: [], search: [], order: []};
  for (let run = 0; run < RUNS; run++) {
    const {page, problems} = await openProfiles(t, host);
    await sees(page, '#notice', 'No profile yet');
    await page.evaluate(installTimers);
    // On a busy machine, the CPU time of the viewer's thread says more than the clock.
    const devtools = await page.context().newCDPSession(page);
    await devtools.send('Performance.enable', {timeDomain: 'threadTicks'});
    const cpuTime = async () => 1000 * (await devtools.send('Performance.getMetrics')).metrics
      .find(({name}) => name === 'TaskDuration').value;
    async function measure(name, ...values) {
      const before = await cpuTime();
      if (name === 'drawn') await page.locator('#picker').setInputFiles(file);
      const elapsed = await page.evaluate(([timer, given]) => window.timers[timer](...given), [name, values]);
      times[name].push({elapsed, cpu: await cpuTime() - before});
    }
    await measure('drawn');
    for (const [fraction, row] of [[0.5, 2], [0.3, 4], [0.7, 6]]) {
      await measure('zoom', fraction, row);
      await sees(page, '#reset');
      await measure('reset');
    }
    for (const text of ['f', 'f1\\d+ ', 'm4\\.lua|c_', '']) await measure('search', text);
    await measure('order', 'callees');
    assert.deepEqual(problems, []);
    await page.close();
  }
  for (const [name, results] of Object.entries(times)) {
    for (const clock of ['elapsed', 'cpu']) {
      const sorted = results.map((result) => Math.round(result[clock])).sort((a, b) => a - b);
      t.diagnostic(`${name}, ${clock}: median ${sorted[sorted.length >> 1]} ms, worst ${sorted.at(-1)} ms`);
    }
  }
});
