// The inputs that choose what to see: the profile, its baseline, the search and the graph's switches.

import {findEntry, latestReport, listEntries} from './library.js';
import {fillSelect, find, formatRange} from './text.js';
import {parseRange, setView, view} from './view.js';

/** @type {HTMLSelectElement} */
const profiles = find('#profile');
/** @type {HTMLSelectElement} */
const baselines = find('#baseline');
/** @type {HTMLInputElement} */
const searchBox = find('#search');
const SWITCHES = /** @type {const} */ (['order', 'shape', 'hideNative', 'startUp', 'group', 'measure']);
const switches = SWITCHES.map((key) =>
  ({key, input: /** @type {HTMLInputElement} */ (find(`#${key}`))}));

/** @param {import('./library.js').Entry} entry */
function describe({label, report}) {
  if (['file', 'history', 'heap'].includes(report.origin)) return label;
  return `${label} · ${new Date(report.started).toLocaleTimeString()}`;
}

export function showChoices() {
  const entries = listEntries();
  const options = entries.map((entry) => [entry.key, describe(entry)]);
  find('#summary').hidden = entries.length === 0;
  fillSelect(profiles, options, findEntry(view.id)?.key ?? '');
  const baseRange = parseRange(view.baseRange);
  const ranged = baseRange ? [['range', `${findEntry(view.base)?.label} · ${formatRange(baseRange)}`]] : [];
  fillSelect(baselines, [['', 'nothing'], ...ranged, ...options], baseRange ? 'range' : view.base);
  find('#measure').hidden = !findEntry(view.id)?.report.view;
  find('#swap').hidden = view.base === '';
  find('#pin').hidden = view.range === '' || (view.range === view.baseRange && view.base === profiles.value);
  if (searchBox.value !== view.search) searchBox.value = view.search;
  for (const {key, input} of switches) {
    if (input.type === 'checkbox') input.checked = view[key] !== '';
    else input.value = view[key] || (key === 'measure' && findEntry(view.id)?.report.view) || '';
  }
}

profiles.addEventListener('change', () => {
  setView({id: profiles.value === `${latestReport()?.id}` ? '' : profiles.value, range: ''});
});
baselines.addEventListener('change', () => setView({base: baselines.value, baseRange: ''}));
find('#pin').addEventListener('click', () => setView({base: profiles.value, baseRange: view.range, range: ''}));
find('#swap').addEventListener('click', () => {
  setView({id: view.base, range: view.baseRange, base: profiles.value, baseRange: view.range});
});
searchBox.addEventListener('input', () => setView({search: searchBox.value}, {replace: view.search !== ''}));
for (const {key, input} of switches) {
  input.addEventListener('change', () => {
    const value = input.type === 'checkbox' && !input.checked ? '' : input.value;
    setView(key === 'order' || key === 'group' ? {[key]: value, zoom: ''} : {[key]: value});
  });
}
addEventListener('keydown', (event) => {
  if (document.querySelector('dialog[open]')) return;
  if (event.key === 'Escape') {
    // One step back at a time.
    const key = /** @type {const} */ (['search', 'zoom', 'labels', 'range']).find((choice) => view[choice] !== '');
    if (key) setView({[key]: ''});
    event.preventDefault();
  } else if (event.key === '/' && !(event.target instanceof HTMLInputElement && event.target.type !== 'checkbox')) {
    searchBox.select();
    searchBox.focus();
    event.preventDefault();
  }
});
