// The selected function: its hottest lines, its callers and its callees.

import {createSiteNotes} from './compiler.js';
import {breakDown} from './functions.js';
import {createFunctionCell, createShareCell} from './table.js';
import {create, createName, createPlace, find, refill, setText} from './text.js';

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
 * @param {string} absence why it has no samples on screen, if so
 */
export function showDetails(stacks, {self, total, baseTotal}, id, absence) {
  const {frames: {line: lineOf}, line_texts: texts, strings, has_changed_source: hasChanged} = stacks.profile;
  const {callers, callees, frames} = breakDown(stacks, id);
  find('#details h2').replaceChildren(createName(stacks.names[id]));
  const former = stacks.formatPart(baseTotal[id], stacks.baseTotal[0]);
  const before = baseTotal[id] > 0 ? ` Its total there is ${former}.` : '';
  setText('#callers h3', stacks.isRetained ? 'Held by' : 'Callers');
  setText('#callees h3', stacks.isRetained ? 'Holds' : 'Callees');
  find('#amounts').textContent = absence ? absence + before : stacks.formatAmounts(total[id], self[id]);
  const lines = frames.filter((frame) => lineOf[frame.id] > 0 && !stacks.isRetained);
  showHeaviest('#lines', stacks, lines, (frame) => {
    const text = strings[texts?.[frame] ?? 0].trim();
    const place = `${stacks.files[id]}:${lineOf[frame]}`;
    const content = text
      ? create('code', 'source', create('span', 'muted', `${lineOf[frame]}  `), text)
      : create('code', 'fitted', ...createPlace(place));
    return Object.assign(create('td', '', content), {title: `${place} ${text}`});
  });
  const shown = {
    name: stacks.names[id], file: stacks.files[id], lines: lines.slice(0, ROWS_MAX).map((frame) => lineOf[frame.id]),
  };
  const rows = Array.from(find('#lines tbody').children);
  for (const {index, row} of createSiteNotes(stacks.profile.jit, shown).reverse()) rows[index]?.after(row);
  find('#no-source').hidden = Boolean(texts) || stacks.kinds[id] !== 'lua' || stacks.profile.report.origin === 'file';
  find('#changed-source').hidden = !hasChanged;
  showHeaviest('#callers', stacks, callers, (caller) => createFunctionCell(stacks, caller));
  showHeaviest('#callees', stacks, callees, (callee) => createFunctionCell(stacks, callee));
}
