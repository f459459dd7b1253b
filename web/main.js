// Keeps the page in step with the server, whoever starts and stops the profile.

import * as api from './api.js';
import {hideGraph, showGraph} from './graph.js';
import {showSummary} from './summary.js';
import {find} from './text.js';

/** @typedef {import('./profile.js').Report} Report */

const POLL_MS = 1000;
/** A large profile costs the host CPU to send, so the wait grows with that cost. */
const REST_PER_WORK = 10;

/** @type {HTMLButtonElement} */
const toggle = find('#toggle');
/** @type {HTMLSelectElement} */
const mode = find('[name=mode]');
/** @type {HTMLInputElement} */
const interval = find('[name=interval]');

let running = false;
/** Which state of which profile the graph shows. */
let drawn = '';
/** Only the newest refresh may touch the page. */
let newestRefresh = 0;
let timer = 0;

/**
 * @param {'#refusal' | '#outage'} selector
 * @param {string} text none hides the banner
 */
function showBanner(selector, text = '') {
  const banner = find(selector);
  if (banner.textContent !== text) banner.textContent = text;
  banner.hidden = text === '';
}

/** @param {unknown} error */
const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {Report} report
 * @returns {[title: string, advice: string] | null} why there is no graph
 */
function explainNoGraph(report) {
  if (report.id === 0) {
    return ['No profile yet', 'Press Start while the server is under load. The graph grows as samples arrive.'];
  }
  if (report.mode === 'D') {
    return ['Counters only', 'This profile counts VM states and keeps no stacks. For a graph, record whole stacks.'];
  }
  if (report.samples > 0) return null;
  const reason = `A sample takes ${report.interval} ms of CPU time in the Lua thread`;
  return report.running
    ? ['Waiting for the first sample', `${reason}, so an idle server gives none.`]
    : ['No samples', `${reason}, and it used less. Add load, record for longer or shorten the interval.`];
}

/** @param {Report} report */
function showControls(report) {
  running = report.running;
  toggle.textContent = running ? 'Stop' : 'Start';
  toggle.classList.toggle('stop', running);
  toggle.disabled = false;
  mode.disabled = interval.disabled = running;
  if (running) {
    mode.value = report.mode;
    interval.value = `${report.interval}`;
  }
}

/** @param {() => boolean} isStale */
async function update(isStale) {
  const report = await api.getReport();
  if (isStale()) return;
  showControls(report);
  showSummary(report);
  const notice = explainNoGraph(report);
  const state = [report.pid, report.started, report.id, report.samples, report.running].join();
  if (notice) {
    [find('#notice h2').textContent, find('#notice p').textContent] = notice;
    hideGraph();
  } else if (state !== drawn) {
    const profile = await api.getProfile(report.id);
    if (isStale()) return;
    showGraph(profile);
  }
  drawn = state;
  find('#notice').hidden = !notice;
}

async function refresh() {
  clearTimeout(timer);
  const ticket = ++newestRefresh;
  const isStale = () => ticket !== newestRefresh;
  const began = performance.now();
  let outage = '';
  let rest = POLL_MS;
  try {
    await update(isStale);
    rest = Math.max(rest, (performance.now() - began) * REST_PER_WORK);
  } catch (error) {
    outage = error instanceof api.Unreachable
      ? `${error.message}. Check that it runs and that your tunnel is up; the page keeps trying.`
      : `Cannot load the profile: ${messageOf(error)}`;
  }
  if (isStale()) return;
  showBanner('#outage', outage);
  if (!document.hidden) timer = setTimeout(refresh, rest);
}

async function startOrStop() {
  const verb = running ? 'stop' : 'start';
  showBanner('#refusal');
  try {
    await (running ? api.stop() : api.start({mode: mode.value, interval: interval.value.trim()}));
  } catch (error) {
    showBanner('#refusal', `Cannot ${verb}: ${messageOf(error)}`);
  }
  await refresh();
}

find('#control').addEventListener('submit', (event) => {
  event.preventDefault();
  startOrStop();
});
document.addEventListener('visibilitychange', () => {
  if (!document.hidden) refresh();
});
refresh();
