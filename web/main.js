// Keeps the page in step with the view and with the server, whoever starts and stops the profile.

import {showAnalysis} from './analysis.js';
import {Unauthorized, Unreachable} from './api.js';
import {showChoices} from './choices.js';
import {askForToken, connectControls, showControls} from './control.js';
import {FILE_MIB_MAX, findEntry, hasStacks, isSavedPage, latestReport, synchronise} from './library.js';
import {onScreenChange} from './paint.js';
import {showProcess, showSummary} from './summary.js';
import {find, formatBytes, messageOf, showText} from './text.js';
import {onViewChange, view} from './view.js';

/** @typedef {import('./library.js').Entry} Entry */

const POLL_MS = 1000;

let timer = 0;
let isRefreshing = false;
let isRefreshDue = false;

/**
 * @param {Entry | undefined} entry
 * @returns {[title: string, advice: string] | null} why there is no graph
 */
function explainNoGraph(entry) {
  if (!entry && view.id !== '') {
    return ['That profile is gone', 'The server keeps only its latest profiles, and an opened file lasts until ' +
      'the page is reloaded. Choose another, or press Start.'];
  }
  if (!entry) {
    return ['No profile yet', 'Press Start while the server is under load, and the graph grows as samples arrive. ' +
      `Or drop a pprof, sysprof or folded file of at most ${FILE_MIB_MAX} MiB here.`];
  }
  const {report, profile} = entry;
  if (report.mode === 'D') {
    return ['Counters only', 'This profile counts VM states and keeps no stacks. For a graph, record whole stacks.'];
  }
  if (hasStacks(report)) return profile ? null : ['Loading', 'The profile is on its way.'];
  if (report.origin === 'file') return ['No samples', 'The file holds none.'];
  if (report.every) return ['No samples', `A sample takes ${formatBytes(report.every)} of Lua allocations.`];
  const reason = `A sample takes ${report.interval} ms of CPU time in the Lua thread`;
  return report.running
    ? ['Waiting for the first sample', `${reason}, so an idle server gives none.`]
    : ['No samples', `${reason}, and it used less. Add load, record for longer or shorten the interval.`];
}

/** @param {Entry | undefined} entry */
const isAwaited = (entry) => entry !== undefined && hasStacks(entry.report) && !entry.profile;

function render() {
  const latest = latestReport();
  if (!latest) return;
  const entry = findEntry(view.id);
  const base = view.base === '' ? undefined : findEntry(view.base);
  // Such a server is `ljprof view`, which has nothing worth profiling.
  find('#control').classList.toggle('files-only', latest.origin === 'file');
  showControls(latest);
  showProcess(latest, latest.running && !isSavedPage);
  showChoices();
  showSummary(entry?.report, Boolean(entry?.report.running) && !isSavedPage);
  showText('#no-baseline', view.base === '' || base?.profile || isAwaited(base)
    ? '' : 'The baseline is gone or has no stacks, so nothing is compared.');
  const notice = explainNoGraph(entry);
  find('#notice').hidden = !notice;
  find('#analysis').hidden = Boolean(notice);
  if (notice) [find('#notice h2').textContent, find('#notice p').textContent] = notice;
  else if (entry?.profile) showAnalysis(entry.profile, base?.profile ?? null);
}

/** @returns {Promise<boolean>} whether to go on without the user */
async function poll() {
  try {
    await synchronise([view.id, view.base || view.id]);
    askForToken(false);
    showText('#outage');
    render();
  } catch (error) {
    askForToken(error instanceof Unauthorized);
    if (error instanceof Unauthorized) {
      showText('#outage');
      return false;
    }
    showText('#outage', error instanceof Unreachable
      ? `${error.message}. Check that it runs and that your tunnel is up; the page keeps trying.`
      : `Cannot load the profile: ${messageOf(error)}`);
  }
  return true;
}

/** One poll at a time, so that an old answer never replaces a newer one. */
async function refresh() {
  isRefreshDue = true;
  if (isRefreshing) return;
  clearTimeout(timer);
  isRefreshing = true;
  let goesOn = true;
  while (isRefreshDue) {
    isRefreshDue = false;
    goesOn = await poll();
  }
  isRefreshing = false;
  if (!document.hidden && goesOn) timer = setTimeout(refresh, POLL_MS);
}

onScreenChange(render);
onViewChange(() => {
  render();
  if ([view.id, view.base || view.id].map(findEntry).some(isAwaited)) refresh();
});
if (isSavedPage) {
  find('#control').hidden = true;
  render();
} else {
  connectControls(refresh);
  document.addEventListener('visibilitychange', () => {
    if (!document.hidden) refresh();
  });
  refresh();
}
