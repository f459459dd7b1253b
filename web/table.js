// The sortable table of functions.

import {remember} from './remember.js';
import {create, createName, find, formatCount, formatShare, refill} from './text.js';
import {setView, view} from './view.js';

/** @typedef {import('./stacks.js').Stacks} Stacks */
/** @typedef {import('./functions.js').Sums} Sums */

/**
 * @typedef {object} Column
 * @property {string} key in the URL
 * @property {string} label
 * @property {string} title
 * @property {(id: number) => number | string} value
 * @property {(id: number) => HTMLElement} cell
 */

const ROWS_MAX = 50;

/**
 * A cell whose background is a bar.
 *
 * @param {Stacks} stacks
 * @param {number} weight
 */
export function createShareCell(stacks, weight) {
  const whole = stacks.total[0];
  const cell = create('td', 'number bar', stacks.formatPart(weight, whole));
  cell.style.backgroundSize = `${100 * weight / whole}% 3px`;
  cell.title = stacks.comparesBytes ? formatShare(weight, whole) : stacks.formatWeight(weight);
  return cell;
}

/**
 * @param {Stacks} stacks
 * @param {number} weight
 * @param {number} baseWeight
 */
function createChangeCell(stacks, weight, baseWeight) {
  const text = stacks.formatChange(weight, baseWeight);
  if (text.startsWith('0') || stacks.isRealChange(baseWeight, weight)) return create('td', 'number', text);
  return Object.assign(create('td', 'number muted chance', text), {title: 'Within chance, for this many samples'});
}

/**
 * A cell that selects the function.
 *
 * @param {Stacks} stacks
 * @param {number} id
 */
export function createFunctionCell({names, kinds}, id) {
  const button = create('button', `name kind-${kinds[id]}`, createName(names[id]));
  button.value = button.title = names[id];
  button.addEventListener('click', () => setView({selected: names[id]}));
  return create('td', '', button);
}

/**
 * @param {Stacks} stacks
 * @param {Sums} sums
 * @returns {Column[]}
 */
function listColumns(stacks, {self, total, selfCompiled, baseSelf, baseTotal}) {
  /** @type {(key: string, label: string, title: string, weights: Float64Array) => Column} */
  const share = (key, label, title, weights) => ({
    key, label, title,
    value: (id) => weights[id],
    cell: (id) => createShareCell(stacks, weights[id]),
  });
  /** @type {(key: string, label: string, weights: Float64Array, base: Float64Array) => Column} */
  const change = (key, label, weights, base) => ({
    key, label, title: `Change from the baseline, in ${stacks.comparesBytes ? 'bytes' : 'percentage points'}`,
    value: (id) => stacks.change(weights[id], base[id]),
    cell: (id) => createChangeCell(stacks, weights[id], base[id]),
  });
  /** @param {number} id */
  const runsLua = (id) => stacks.kinds[id] === 'lua' && self[id] > 0;
  /** @type {Column} */
  const compiled = {
    key: 'compiled', label: 'Compiled', title: 'How much of the self time ran as compiled code',
    value: (id) => (runsLua(id) ? selfCompiled[id] / self[id] : -1),
    cell: (id) => create('td', 'number', runsLua(id) ? formatShare(selfCompiled[id], self[id]) : ''),
  };
  const amount = stacks.profile.memory ? 'Bytes' : 'Time';
  const [own, all] = stacks.isRetained ? ['object', 'holds'] : ['function', 'calls'];
  return [
    {key: 'name', label: stacks.isRetained ? 'Holder' : 'Function', title: '', value: (id) => stacks.names[id],
      cell: (id) => createFunctionCell(stacks, id)},
    share('self', 'Self', `${amount} in the ${own} itself`, self),
    share('total', 'Total', `${amount} in the ${own} and all that it ${all}`, total),
    ...stacks.hasBaseline
      ? [change('selfChange', 'Δ self', self, baseSelf), change('totalChange', 'Δ total', total, baseTotal)]
      : [compiled].filter(() => stacks.knowsCompiled),
  ];
}

/**
 * @param {Stacks} stacks
 * @param {Sums} sums
 * @param {string} sort a column's key; a leading `-` reverses its usual order
 */
export function sortFunctions(stacks, sums, sort) {
  const columns = listColumns(stacks, sums);
  const chosen = columns.find(({key}) => key === sort.replace(/^-/, ''));
  const sorted = chosen ?? columns[stacks.comparesBytes && stacks.hasBaseline ? 3 : 1];
  const isReversed = Boolean(chosen) && sort.startsWith('-');
  const isDescending = (sorted.key === 'name') === isReversed;
  const sign = isDescending ? -1 : 1;
  const values = stacks.names.map((_, id) => sorted.value(id));
  const ids = [...values.keys()].filter((id) => sums.total[id] + sums.baseTotal[id] > 0)
    .sort((a, b) => sign * (Number(values[a] > values[b]) - Number(values[a] < values[b])));
  return {columns, sorted, isReversed, isDescending, ids};
}

/** Setting or reading `scrollTop` costs a layout. */
let isScrolled = false;
find('#functions').addEventListener('scroll', () => {
  isScrolled = find('#functions').scrollTop > 0;
});

/** @type {(...order: unknown[]) => void} */
const rewind = remember(() => {
  if (isScrolled) find('#functions').scrollTop = 0;
});

/**
 * @param {ReturnType<typeof sortFunctions>} table
 * @param {Uint8Array | undefined} matches by function
 * @param {string} absence why the search lists nothing, if it does
 */
export function showTable({columns, sorted, isReversed, isDescending, ids}, matches, absence) {
  rewind(sorted.key, isDescending, view.search, view.id);
  refill(find('#functions thead tr'), columns.map((column) => {
    const {key, label, title} = column;
    const button = Object.assign(create('button', '', label), {value: key, title});
    button.addEventListener('click', () => setView({sort: column === sorted && !isReversed ? `-${key}` : key}));
    const heading = create('th', key === 'name' ? '' : 'number', button);
    if (column === sorted) heading.setAttribute('aria-sort', isDescending ? 'descending' : 'ascending');
    return heading;
  }));
  const listed = matches ? ids.filter((id) => matches[id]) : ids;
  refill(find('#functions tbody'),
    listed.slice(0, ROWS_MAX).map((id) => create('tr', '', ...columns.map(({cell}) => cell(id)))));
  const rest = listed.length - ROWS_MAX;
  find('#functions p').textContent = rest > 0
    ? `${formatCount(rest)} more. Search or sort to reach them.`
    : absence;
}

/** @param {string} name */
export function markSelected(name) {
  for (const button of Array.from(find('#functions tbody').querySelectorAll('button'))) {
    button.closest('tr')?.classList.toggle('selected', button.value === name);
  }
}
