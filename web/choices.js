// The inputs that choose what to see: the profile, its baseline, the search and the graph's switches.

import {isNamed} from './api.js';
import {listEntries, lookAt} from './library.js';
import {keepNative} from './memory_views.js';
import {isRetained} from './profile.js';
import {fillSelect, find, formatRange} from './text.js';
import {parseRange, setView, view} from './view.js';

/** @typedef {import('./library.js').Entry} Entry */

/** @type {HTMLSelectElement} */
const profiles = find('#profile');
/** @type {HTMLSelectElement} */
const baselines = find('#baseline');
/** @type {HTMLInputElement} */
const searchBox = find('#search');
const SWITCHES = /** @type {const} */ (['order', 'shape', 'hideNative', 'native', 'group']);
const switches = SWITCHES.map((key) =>
  ({key, input: /** @type {HTMLInputElement} */ (find(`#${key}`))}));

/** @param {import('./profile.js').Report} report */
const isSnapshot = (report) => report.origin === 'heap' && isRetained(report);

/** @param {Entry} entry */
function describe({label, report}) {
  if (['file', 'history', 'heap'].includes(report.origin) && !isSnapshot(report)) return label;
  return `${label} · ${new Date(report.started).toLocaleTimeString()}`;
}

/** @param {Entry} entry */
const optionOf = (entry) => [entry.key, describe(entry)];

/**
 * @param {Entry | undefined} entry on screen
 * @param {Entry | undefined} base
 */
export function showChoices(entry, base) {
  const entries = listEntries();
  const siblings = entries.filter(({report}) =>
    (entry && isSnapshot(entry.report) ? isSnapshot(report) : !isNamed(report)));
  fillSelect(profiles, siblings.map(optionOf), entry?.key ?? '');
  profiles.hidden = !entry || !siblings.includes(entry);
  const baseRange = parseRange(view.baseRange);
  // The list has no entry for a range, nor for a baseline that is gone.
  const other = base ? baseRange && `${base.label} · ${formatRange(baseRange)}` : view.base && 'a profile that is gone';
  fillSelect(baselines, [['', 'nothing'], ...other ? [['other', other]] : [], ...entries.map(optionOf)],
    other ? 'other' : base?.key ?? '');
  find('#swap').hidden = !base;
  find('#pin').hidden = view.id !== 'native' && (!view.range || (view.range === view.baseRange && base === entry));
  if (searchBox.value !== view.search) searchBox.value = view.search;
  for (const {key, input} of switches) {
    if (input.type === 'checkbox') input.checked = view[key] !== '';
    else input.value = view[key];
  }
}

profiles.addEventListener('change', () => lookAt(profiles.value));
baselines.addEventListener('change', () => setView({base: baselines.value, baseRange: ''}));
find('#pin').addEventListener('click', () => {
  setView({base: view.id === 'native' ? keepNative() : view.id, baseRange: view.range, range: ''});
});
find('#swap').addEventListener('click', () => {
  setView({id: view.base, range: view.baseRange, base: view.id, baseRange: view.range});
});
searchBox.addEventListener('input', () => setView({search: searchBox.value}, {replace: view.search !== ''}));
for (const {key, input} of switches) {
  input.addEventListener('change', () => {
    const value = input.type === 'checkbox' && !input.checked ? '' : input.value;
    setView(key === 'order' || key === 'group' ? {[key]: value, zoom: ''} : {[key]: value});
  });
}
addEventListener('keydown', (event) => {
  if (document.querySelector('dialog[open]') || find('#profile-page').hidden) return;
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
