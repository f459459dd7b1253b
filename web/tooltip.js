// Describes a frame of the graph, next to it.

import {create, createName, find, formatShare} from './text.js';

/** @typedef {import('./tree.js').CallNode} CallNode */

const GAP = 14;

const tooltip = find('#tooltip');

/**
 * The line at which most of the node's time was spent, as `file:line`.
 *
 * @param {CallNode} node
 */
function hottestPlace({stacks, members, function: id, calleesFirst, depth}) {
  if (stacks.files[id] === '' || stacks.isRetained) return '';
  // Further from the root of an inverted tree, a stack's own weights include other callees.
  if (calleesFirst && depth > 1) return stacks.files[id];
  const weights = new Map([[0, 0]]);
  let hottest = 0;
  for (const stack of members) {
    const line = stacks.line(stack);
    const weight = (calleesFirst ? stacks.self : stacks.total)[stack];
    if (!line || weight === 0) continue;
    const sum = (weights.get(line) ?? 0) + weight;
    weights.set(line, sum);
    if (sum > (weights.get(hottest) ?? 0)) hottest = line;
  }
  return hottest === 0 ? stacks.files[id] : `Hottest line ${stacks.files[id]}:${hottest}`;
}

/** @param {CallNode} node */
function describe(node) {
  const {stacks, total, self, baseTotal} = node;
  const lines = [stacks.formatAmounts(total, self)];
  if (node.kind === 'lua' && stacks.knowsCompiled) {
    const ofSelf = self > 0 ? ` · ${formatShare(node.selfCompiled, self)} of self` : '';
    lines.push(`Compiled ${formatShare(node.compiled, total)} of total${ofSelf}`);
  }
  if (stacks.hasBaseline) {
    const change = stacks.formatChange(total, baseTotal) + (stacks.comparesBytes ? '' : ' points');
    const doubt = stacks.isRetained || stacks.isRealChange(baseTotal, total) ? '' : ', within chance';
    lines.push(`Baseline ${stacks.formatPart(baseTotal, stacks.baseTotal[0])} · change ${change}${doubt}`);
  }
  return [createName(node.name), ...lines.map((line) => create('div', '', line)),
    create('div', 'muted', hottestPlace(node))];
}

/**
 * @param {CallNode} node
 * @param {number} x in the window
 * @param {number} y
 */
export function showTooltip(node, x, y) {
  tooltip.replaceChildren(...describe(node));
  tooltip.hidden = false;
  const {clientWidth, clientHeight} = document.documentElement;
  const left = Math.min(x + GAP, clientWidth - tooltip.offsetWidth - GAP);
  const top = y + GAP + tooltip.offsetHeight < clientHeight ? y + GAP : y - GAP - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

export function hideTooltip() {
  tooltip.hidden = true;
}

addEventListener('keydown', ({key}) => {
  if (key === 'Escape') hideTooltip();
});
