// The inputs that choose what to see: the profile, its baseline, the search and the graph's switches.

import {findEntry, listEntries} from './library.js';
import {find, formatRange} from './text.js';
import {parseRange, setView, view} from './view.js';

/** @type {HTMLSelectElement} */
const profiles = find('#profile');
/** @type {HTMLSelectElement} */
const baselines = find('#baseline');
/** @type {HTMLInputElement} */
const searchBox = find('#search');
const switches = /** @type {const} */ (['order', 'shape', 'hideNative', 'startUp']).map((key) => (
  {key, input: /** @type {HTMLInputElement} */ (find(`#${key}`))}));

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options each a value and a label
 * @param {string} value
 */
function fill(select, options, value) {
  // New options would close the list while the user is choosing.
  const signature = JSON.stringify(options);
  if (select.dataset.options !== signature) {
    select.dataset.options = signature;
    select.replaceChildren(...options.map(([key, label]) => new Option(label, key)));
  }
  if (select.value !== value) select.value = value;
}

/** @param {import('./library.js').Entry} entry */
function describe({label, report}) {
  return report.origin === 'file' ? label : `${label} · ${new Date(report.started).toLocaleTimeString()}`;
}

export function showChoices() {
  const entries = listEntries();
  const options = entries.map((entry) => [entry.key, describe(entry)]);
  find('#summary').hidden = entries.length === 0;
  fill(profiles, options, findEntry(view.id)?.key ?? '');
  const baseRange = parseRange(view.baseRange);
  const ranged = baseRange ? [['range', `${findEntry(view.base)?.label} · ${formatRange(baseRange)}`]] : [];
  fill(baselines, [['', 'nothing'], ...ranged, ...options], baseRange ? 'range' : view.base);
  find('#swap').hidden = view.base === '';
  find('#pin').hidden = view.range === '' || (view.range === view.baseRange && view.base === profiles.value);
  if (searchBox.value !== view.search) searchBox.value = view.search;
  for (const {key, input} of switches) {
    if (input.type === 'checkbox') input.checked = view[key] !== '';
    else input.value = view[key];
  }
}

profiles.addEventListener('change', () => {
  setView({id: profiles.value === findEntry('')?.key ? '' : profiles.value, range: ''});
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
    setView(key === 'order' ? {order: value, zoom: ''} : {[key]: value});
  });
}
addEventListener('keydown', (event) => {
  if (document.querySelector('dialog[open]')) return;
  if (event.key === 'Escape') {
    // One step back at a time.
    const key = /** @type {const} */ (['search', 'zoom', 'range']).find((choice) => view[choice] !== '');
    if (key) setView({[key]: ''});
    event.preventDefault();
  } else if (event.key === '/' && !(event.target instanceof HTMLInputElement && event.target.type !== 'checkbox')) {
    searchBox.select();
    searchBox.focus();
    event.preventDefault();
  }
});
