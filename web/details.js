// The selected function: its hottest lines, its callers and its callees.

import {breakDown} from './functions.js';
import {createFunctionCell, createShareCell} from './table.js';
import {create, createName, find, refill} from './text.js';

/** @typedef {import('./stacks.js').Stacks} Stacks */

const ROWS_MAX = 8;

/**
 * @param {string} selector
 * @param {Stacks} stacks
 * @param {import('./functions.js').Weighed[]} entries
 * @param {(id: number) => HTMLElement} createCell
 */
function showHeaviest(selector, stacks, entries, createCell) {
  const rows = entries.slice(0, ROWS_MAX).map(
    ({id, weight}) => create('tr', '', createShareCell(stacks, weight), createCell(id)));
  const rest = entries.slice(ROWS_MAX);
  if (rest.length > 0) {
    const weight = rest.reduce((sum, entry) => sum + entry.weight, 0);
    rows.push(create('tr', '', createShareCell(stacks, weight), create('td', 'muted', `${rest.length} more`)));
  }
  find(selector).hidden = rows.length === 0;
  refill(find(`${selector} tbody`), rows);
}

/**
 * @param {Stacks} stacks
 * @param {import('./functions.js').Sums} sums
 * @param {number} id
 */
export function showDetails(stacks, {self, total}, id) {
  const {frames: {line: lineOf}, line_texts: texts, strings, has_changed_source: hasChanged} = stacks.profile;
  const {callers, callees, frames} = breakDown(stacks, id);
  find('#details h2').replaceChildren(createName(stacks.names[id]));
  find('#amounts').textContent = stacks.formatAmounts(total[id], self[id]);
  const lines = frames.filter((frame) => lineOf[frame.id] > 0);
  showHeaviest('#lines', stacks, lines, (frame) => {
    const text = strings[texts?.[frame] ?? 0].trim();
    const place = `${stacks.files[id]}:${lineOf[frame]}`;
    const label = create('span', 'muted', text ? `${lineOf[frame]}  ` : place);
    return Object.assign(create('td', 'source', create('code', '', label, text)), {title: `${place} ${text}`});
  });
  find('#no-source').hidden = Boolean(texts) || stacks.kinds[id] !== 'lua' || stacks.profile.report.origin === 'file';
  find('#changed-source').hidden = !hasChanged;
  showHeaviest('#callers', stacks, callers, (caller) => createFunctionCell(stacks, caller));
  showHeaviest('#callees', stacks, callees, (callee) => createFunctionCell(stacks, callee));
}
