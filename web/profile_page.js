// The page of one profile: its summary, and its analysis or the reason why there is none.

import {showAnalysis} from './analysis.js';
import {isNamed} from './api.js';
import {showChoices} from './choices.js';
import {showDownloads} from './downloads.js';
import {FILE_MIB_MAX, canRecord, findBaseline, findEntry, hasStacks, keyOf} from './library.js';
import {loadProfiles, lookAt, lostRecording} from './library.js';
import {loadMemory, showMemory} from './memory.js';
import {memoryViewOf, nativeRefusal} from './memory_views.js';
import {isOnItsWay} from './moments.js';
import {connection} from './polling.js';
import {showSummary} from './summary.js';
import {find, formatBytes, showText} from './text.js';
import {view} from './view.js';

/** @typedef {import('./library.js').Entry} Entry */
/** @typedef {[title: string, advice: string]} Notice */

/** @type {Map<string, Notice>} by the `id` that has found nothing */
const ABSENCES = new Map([
  ['latest', ['No profile yet', 'Press Start while the server is under load, and the graph grows as samples arrive. ' +
    `Or drop a pprof, sysprof or folded file of at most ${FILE_MIB_MAX} MiB here.`]],
  ['history', ['No history yet', 'Start sampling to keep the last hour, so that you can look back at a spike.']],
  ['heap', ['No heap profile yet', 'Start sampling to see what Lua allocates, and what stays alive. ' +
    'To see who holds the memory now, choose “Retained”, which needs no sampling.']],
  ['retained', ['No snapshot yet', 'A snapshot shows every live Lua object under the path that holds it. ' +
    'It forks the process, which pauses it briefly.']],
  ['native', ['No native profile yet', 'Start sampling to see who calls malloc and does not free. ' +
    'The process must have been started with ljprof/malloc.so in LD_PRELOAD.']],
]);

/** What to offer in place of a profile that is gone. */
function successor() {
  if (memoryViewOf(view.id) === 'retained') return findEntry('retained');
  return findEntry(ABSENCES.has(keyOf(view.id)) ? keyOf(view.id) : 'latest') ?? findEntry('');
}

/** @returns {Notice} */
function explainAbsence() {
  if (view.id !== '' && view.id === lostRecording()) {
    return ['The recording was lost', 'The process that was recording has ended, and another one answers now.'];
  }
  if (isOnItsWay()) return ['Loading', 'The profile is on its way.'];
  if (view.id.startsWith('request')) return ['That request is gone', 'The server keeps only its latest slow requests.'];
  if (view.id.startsWith('evidence')) return ['That evidence is gone', 'The server keeps that of four diagnoses.'];
  if (!canRecord()) return ['That profile is gone', 'It is not among the files that are open here.'];
  if (view.id.startsWith('retained-')) return ['That snapshot is gone', 'A snapshot lasts until the page is reloaded.'];
  const refusal = view.id === 'native' && nativeRefusal();
  if (refusal) return ['No native profile', `The server says: ${refusal}`];
  return ABSENCES.get(view.id || 'latest') ?? ['That profile is gone', keyOf(view.id).startsWith('file')
    ? 'An opened file lasts until the page is reloaded. Open it again.'
    : 'The server keeps only its latest profiles, and none from before a restart.'];
}

/**
 * @param {Entry} entry
 * @returns {Notice | null}
 */
function explainNoGraph({report, profile}) {
  if (report.mode === 'D') {
    return ['Counters only', 'This profile counts VM states and keeps no stacks. For a graph, record whole stacks.'];
  }
  if (hasStacks(report)) return profile ? null : ['Loading', 'The profile is on its way.'];
  if (report.origin === 'file') return ['No samples', 'The file holds none.'];
  if (report.origin === 'parked') return ['Nothing is parked', 'Press Parked to look again.'];
  const allocator = report.view === 'native' ? 'native' : 'Lua';
  if (report.every) return ['No samples', `A sample takes ${formatBytes(report.every)} of ${allocator} allocations.`];
  const [reason, wait, end] = report.clock !== 'cpu'
    ? [`${report.clock} time`, '', '. Record for longer or shorten the interval']
    : ['CPU time in the Lua thread', ', so an idle server gives none',
      ', and it used less. Add load, record for longer or shorten the interval'];
  return [report.running ? 'Waiting for the first sample' : 'No samples',
    `A sample takes ${report.interval} ms of ${reason}${report.running ? wait : end}.`];
}

function show() {
  const [entry, base] = [findEntry(view.id), findBaseline()];
  showMemory(entry);
  showChoices(entry, base);
  // The history and the heap have a switch that says so.
  const isRecording = entry !== undefined && entry.report.running && !isNamed(entry.report);
  showSummary(entry, isRecording && canRecord() && connection.isAnswering);
  showDownloads(entry?.report);
  const notice = entry ? explainNoGraph(entry) : explainAbsence();
  find('#notice').hidden = !notice;
  find('#analysis').hidden = Boolean(notice);
  if (notice) {
    const offered = entry || ABSENCES.has(view.id) ? undefined : successor();
    showText('#notice h2', notice[0]);
    showText('#notice p', notice[1]);
    showText('#notice button', offered && `Open ${offered.label}`);
  } else if (entry?.profile) {
    showAnalysis(entry.profile, base?.profile ?? null, view.base !== '' && !(base && hasStacks(base.report)));
  }
}

async function load() {
  await loadProfiles();
  await loadMemory();
}

/** @type {import('./navigation.js').Page} */
export const profilePage = {element: find('#profile-page'), load, show};

find('#notice button').addEventListener('click', () => lookAt(successor()?.address ?? ''));
