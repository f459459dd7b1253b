// Shows a report: its counters, the states of the VM, warnings and downloads.

import {download, getToken, profileUrl} from './api.js';
import {createKey, screenKey} from './paint.js';
import {STATE_GROUPS, knowsTime} from './profile.js';
import {remember} from './remember.js';
import {attempt, create, find, formatCount, formatForeign, formatSamples, formatShare, formatTime} from './text.js';
import {parseRange, view} from './view.js';

/** @typedef {import('./profile.js').Report} Report */

/** @type {(report: Report, screen: string) => void} */
const showStates = remember(({vmstate, samples}) => {
  const groups = STATE_GROUPS
    .map((group) => ({...group, count: group.states.reduce((sum, state) => sum + vmstate[state], 0)}))
    .filter(({count}) => count > 0);
  find('#state-bar').replaceChildren(...groups.map(({kind, count}) => {
    const part = create('i', `kind-${kind}`);
    part.style.flexGrow = `${count}`;
    return part;
  }));
  find('#states').replaceChildren(...groups.map(({label, kind, states, count}) => {
    const key = createKey(kind, `${label} `, create('b', '', formatShare(count, samples)));
    key.title = states.map((state) => `${state} ${formatCount(vmstate[state])}`).join(', ');
    return key;
  }));
});

/**
 * The options for what the page shows, where the server can choose it.
 *
 * @param {Report} report
 */
function viewedPart(report) {
  const range = report.origin === 'history' && parseRange(view.range);
  if (range) return `&from=${range[0] / 1000}&to=${range[1] / 1000}`;
  return report.view && view.measure ? `&view=${encodeURIComponent(view.measure)}` : '';
}

/** @param {Report} report */
function showDownloads(report) {
  const {downloads} = report;
  const id = downloads?.pprof;
  const list = find('#downloads');
  list.hidden = !downloads;
  // New links would take away the keyboard's focus, or a click in progress.
  if (!downloads || list.dataset.id === id) return;
  list.dataset.id = id;
  list.replaceChildren(create('span', 'muted', 'Download'), ...Object.keys(downloads).map((format) => {
    const link = create('a', '', format);
    link.href = profileUrl(report, format);
    link.download = '';
    link.addEventListener('click', (event) => {
      link.href = profileUrl(report, format) + viewedPart(report);
      if (!getToken()) return;
      event.preventDefault();
      attempt('download', () => download(link.href));
    });
    return link;
  }));
}

/**
 * @param {Report} report
 * @param {boolean} isLive
 */
export function showProcess({hostname, pid, workers}, isLive) {
  const who = workers && workers.length > 1 ? `${workers.length} workers` : `pid ${pid}`;
  const process = pid > 0 ? `${hostname} · ${who}` : '';
  find('#process').textContent = process;
  document.title = `${isLive ? '● ' : ''}ljprof ${process}`;
}

/**
 * @param {Report | undefined} report
 * @param {boolean} isLive
 */
export function showSummary(report, isLive) {
  for (const part of ['#report', '#counters', '#downloads']) find(part).hidden = !report;
  find('#status').hidden = !isLive;
  if (!report) return;
  find('#counters').textContent = [
    ...knowsTime(report) ? [formatTime(report.duration * 1000)] : [],
    ...report.cpu_seconds > 0 ? [`${formatTime(report.cpu_seconds * 1000)} of CPU`] : [],
    report.type ? formatForeign(report.samples, report)
      : formatSamples(report.samples) + (report.clock === 'wall' ? ' of wall time' : ''),
  ].join(' · ');
  find('#warnings').replaceChildren(...report.warnings.map((warning) => create('li', '', warning)));
  showStates(report, screenKey());
  showDownloads(report);
}
