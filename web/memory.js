// What the memory page has above its profile: the plot, the choice of a view, and the buttons that take snapshots.

import {attempt, isPending} from './actions.js';
import {canRecord, findBaseline, findEntry} from './library.js';
import {loadPlot, showPlot} from './memory_plot.js';
import {memoryViewOf, takeSnapshot} from './memory_views.js';
import {comparesBytes, isRetained} from './profile.js';
import {find, messageOf, setText} from './text.js';
import {openView, setView, view} from './view.js';

const VERB = 'take a snapshot';
const INSISTENT_PAUSE = '60s';

/** @type {HTMLSelectElement} */
const measures = find('#measure');

/** @type {{base: string} | undefined} a snapshot that was refused for its pause */
let refused;

/** None where nothing can be recorded, or for a file. */
const openPart = () => (canRecord() ? memoryViewOf(view.id) : undefined);

export async function loadMemory() {
  if (openPart()) await loadPlot();
}

/** @param {import('./library.js').Entry | undefined} entry on screen */
export function showMemory(entry) {
  const part = openPart();
  const takesSnapshots = part === 'retained';
  find('#memory').hidden = !part;
  if (part) showPlot();
  find('#memory-view').hidden = !part && (!entry?.report.view || comparesBytes(entry.report));
  const measure = part && part !== 'heap' ? part : view.measure || entry?.report.view || 'live';
  if (measures.value !== measure) measures.value = measure;
  for (const option of Array.from(measures.options).slice(2)) option.hidden = option.disabled = !part;
  setText('#memory-view .muted', measures.selectedOptions[0]?.title ?? '');
  find('#snapshot').hidden = !takesSnapshots;
  find('#snapshot-again').hidden = !takesSnapshots || !entry;
  find('#insist').hidden = !takesSnapshots || !refused;
  setText('#snapshot', isPending(VERB) ? 'Taking a snapshot…' : 'Take a snapshot');
}

/**
 * @param {string} base the address of what to compare it with, or empty
 * @param {string} [maxPause]
 */
const snapshot = (base, maxPause) => attempt(VERB, async () => {
  refused = undefined;
  try {
    const {address} = await takeSnapshot(maxPause);
    if (openPart() === 'retained') openView({id: address, base});
  } catch (error) {
    if (!maxPause && messageOf(error).includes('max_pause')) refused = {base};
    throw error;
  }
});

measures.addEventListener('change', () => {
  const {value} = measures;
  if (value === 'retained' || value === 'native') openView({id: value});
  else if ((openPart() ?? 'heap') === 'heap') setView({measure: value});
  else openView({id: 'heap', measure: value});
});
find('#snapshot').addEventListener('click', () => snapshot(''));
find('#snapshot-again').addEventListener('click', () => {
  const base = findBaseline();
  snapshot((base && isRetained(base.report) ? base : findEntry(view.id))?.address ?? '');
});
find('#insist').addEventListener('click', () => snapshot(refused?.base ?? '', INSISTENT_PAUSE));
