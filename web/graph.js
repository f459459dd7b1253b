// The graph's section of the page: zoom, the tooltip, the legend and the hottest function.

import {FlameGraph} from './flame.js';
import {KINDS} from './profile.js';
import {create, createKey, find, formatShare, formatTime} from './text.js';
import {buildTree, counterpart, hottestLuaFunction} from './tree.js';

/** @typedef {import('./tree.js').CallNode} CallNode */

const TOOLTIP_GAP = 14;

const section = find('#graph');
const tooltip = find('#tooltip');
/** @type {HTMLCanvasElement} */
const canvas = find('#graph canvas');
const flame = new FlameGraph(canvas);

/** @type {{report: import('./profile.js').Report, root: CallNode, focus: CallNode, hottest?: CallNode} | null} */
let view = null;

/** @param {CallNode | undefined} node */
function zoom(node) {
  if (!view || !node) return;
  view.focus = node;
  const zoomed = node !== view.root;
  find('#reset').hidden = !zoomed;
  find('#focus').textContent = zoomed
    ? `${formatShare(node.total, view.root.total)} of the profile is in ${node.name}`
    : 'Click a frame to zoom in.';
  flame.show(node);
}

/** @param {MouseEvent} event */
function showTooltip(event) {
  const node = flame.nodeAt(event);
  tooltip.hidden = !node;
  canvas.classList.toggle('pointing', Boolean(node));
  if (!view || !node) return;
  const {root, report} = view;
  /** @param {number} weight */
  const describe = (weight) => `${formatShare(weight, root.total)} (${formatTime(weight * report.interval)})`;
  tooltip.replaceChildren(
    create('code', '', node.name),
    create('div', 'muted', `Total ${describe(node.total)} · self ${describe(node.self)}`));
  const {clientWidth, clientHeight} = document.documentElement;
  const below = event.clientY + TOOLTIP_GAP;
  const left = Math.min(event.clientX + TOOLTIP_GAP, clientWidth - tooltip.offsetWidth - TOOLTIP_GAP);
  const top = below + tooltip.offsetHeight < clientHeight
    ? below
    : event.clientY - TOOLTIP_GAP - tooltip.offsetHeight;
  tooltip.style.translate = `${Math.max(left, 0)}px ${Math.max(top, 0)}px`;
}

function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * A later state of the same profile keeps the zoom.
 *
 * @param {import('./profile.js').Profile} profile with at least one sample
 */
export function showGraph(profile) {
  const {report} = profile;
  const root = buildTree(profile);
  const focus = view?.report.id === report.id ? counterpart(root, view.focus) : root;
  const hottest = hottestLuaFunction(root);
  view = {report, root, focus, hottest: hottest?.widest};
  find('#hottest').hidden = !hottest;
  if (hottest) {
    find('#hottest button').textContent = hottest.widest.name;
    find('#hottest strong').textContent = formatShare(hottest.weight, root.total);
  }
  section.hidden = false;
  zoom(focus);
}

export function hideGraph() {
  view = null;
  section.hidden = true;
  hideTooltip();
}

find('#legend').append(...Object.entries(KINDS).map(
  ([kind, label]) => createKey(/** @type {import('./profile.js').Kind} */ (kind), label)));
canvas.addEventListener('mousemove', showTooltip);
canvas.addEventListener('mouseleave', hideTooltip);
addEventListener('resize', hideTooltip);
canvas.addEventListener('click', (event) => {
  zoom(flame.nodeAt(event));
  hideTooltip();
});
find('#reset').addEventListener('click', () => zoom(view?.root));
find('#hottest button').addEventListener('click', () => zoom(view?.hottest));
addEventListener('keydown', (event) => {
  if (event.key === 'Escape') zoom(view?.root);
});
