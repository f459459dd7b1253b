// The values of a label with their shares, such as each worker's. A click keeps only that value.

import {labelValues, selectSamples, weightsOf} from './profile.js';
import {isWait} from './states.js';
import {create, fillSelect, find, formatShare, refill} from './text.js';
import {parseRange, setView, view, wantedLabels} from './view.js';

/** @typedef {import('./profile.js').Profile} Profile */

const VALUES_MAX = 24;

/** @type {HTMLSelectElement} */
const keySelect = find('#key');

/**
 * @param {Profile} profile
 * @returns {string[]} the workers first, and last the fibers and phases, which every Tarantool or nginx has
 */
export function listKeys({labels, strings}) {
  /** @param {string} key */
  const rank = (key) => Number(key === 'fiber' || key === 'phase') - Number(key === 'worker');
  return [...new Set(labels.key.slice(1))].map((id) => strings[id]).sort().sort((a, b) => rank(a) - rank(b));
}

/**
 * Under the filters for other keys, so that a chosen value keeps its share.
 *
 * @param {Profile} profile
 * @param {string} key
 * @returns {[value: string, weight: number, waiting: number][]} heaviest first
 */
function weighValues(profile, key) {
  const values = labelValues(profile, key);
  const others = wantedLabels().filter((label) => !label.startsWith(`${key}:`));
  const isWanted = selectSamples(profile, parseRange(view.range), others);
  const {labels, state} = profile.samples;
  /** @type {Map<string, [string, number, number]>} */
  const sums = new Map();
  weightsOf(profile, view.measure).forEach((weight, sample) => {
    if (weight === 0 || !isWanted(sample)) return;
    const value = values[labels[sample]];
    const sum = sums.get(value) ?? [value, 0, 0];
    sum[1] += weight;
    sum[2] += isWait(state[sample]) ? weight : 0;
    sums.set(value, sum);
  });
  return [...sums.values()].sort((a, b) => b[1] - a[1]);
}

/**
 * @param {string} label
 * @param {string} text
 * @param {...Node} share
 */
function createChip(label, text, ...share) {
  const chip = create('button', 'chip', create('span', '', text), ...share);
  chip.value = chip.title = label;
  const isOn = wantedLabels().includes(label);
  chip.setAttribute('aria-pressed', `${isOn}`);
  chip.addEventListener('click', () => {
    const others = wantedLabels().filter((other) => other.split(':')[0] !== label.split(':')[0]);
    setView({labels: [...others, ...isOn ? [] : [label]].join('\n'), zoom: ''});
  });
  return chip;
}

/**
 * @param {Profile} profile
 * @param {string[]} keys
 * @param {string} key
 */
export function showLabels(profile, keys, key) {
  fillSelect(keySelect, keys.map((each) => [each, each]), key);
  const weighed = key ? weighValues(profile, key) : [];
  const total = weighed.reduce((sum, [, weight]) => sum + weight, 0);
  const chips = weighed.slice(0, VALUES_MAX).map(([value, weight, waiting]) => {
    const chip = createChip(`${key}:${value}`, value || 'none', create('b', '', formatShare(weight, total)));
    if (profile.report.clock === 'request') {
      const split = `${formatShare(weight - waiting, weight)} running, ${formatShare(waiting, weight)} waiting`;
      chip.append(create('small', 'muted', split));
    }
    chip.style.backgroundSize = `${100 * weight / weighed[0][1]}% 100%`;
    return chip;
  });
  const unlisted = wantedLabels().filter((label) => !chips.some(({value}) => value === label));
  const rest = weighed.length - VALUES_MAX;
  refill(find('#values'), [...unlisted.map((label) => createChip(label, label)), ...chips,
    ...rest > 0 ? [create('span', 'muted', `${rest} more; group to see all`)] : []]);
}

keySelect.addEventListener('change', () => setView({key: keySelect.value, zoom: view.group ? '' : view.zoom}));
