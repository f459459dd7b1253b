// The graph's section of the page: zoom by pointer and keyboard, and the legend.

import {FlameGraph} from './flame.js';
import {createKey, createSwatch, screenKey} from './paint.js';
import {KINDS} from './profile.js';
import {remember} from './remember.js';
import {create, find, formatShare, setText} from './text.js';
import {hideTooltip, showTooltip} from './tooltip.js';
import {describeLabels, setView, view} from './view.js';

/** @typedef {import('./tree.js').CallNode} CallNode */

/** Leaves room on the line for the function's name. */
const LABELS_LENGTH_MAX = 32;

/** @type {HTMLCanvasElement} */
const canvas = find('#flame canvas');
const outline = find('#outline');
const flame = new FlameGraph(find('#flame'), canvas);

/** @type {CallNode | undefined} */
let focus;
/** @type {CallNode | undefined} the frame that the pointer or the arrow keys are on */
let cursor;

/** @param {CallNode | undefined} node */
function moveCursor(node) {
  const box = node && flame.locate(node);
  cursor = box && node;
  outline.hidden = !box;
  canvas.classList.toggle('pointing', Boolean(box));
  if (!box) return hideTooltip();
  const [left, top, width, height] = box.map((length) => `${length}px`);
  Object.assign(outline.style, {left, top, width, height});
}

/** @param {CallNode | null | undefined} node */
function zoom(node) {
  if (!node) return;
  hideTooltip();
  setView({zoom: node.address, selected: node.parent ? node.name : view.selected});
}

/**
 * @param {CallNode} node
 * @param {string} key
 * @returns {CallNode | null | undefined} undefined for a key that is not an arrow
 */
function neighbour(node, key) {
  const row = flame.row(node.depth);
  const [inward, outward] = view.shape === 'flame' ? ['ArrowUp', 'ArrowDown'] : ['ArrowDown', 'ArrowUp'];
  const children = flame.row(node.depth + 1).filter(({parent}) => parent === node);
  return {
    ArrowLeft: row[row.indexOf(node) - 1] ?? null,
    ArrowRight: row[row.indexOf(node) + 1] ?? null,
    [outward]: node.parent,
    [inward]: children.sort((a, b) => b.total - a.total)[0] ?? null,
  }[key];
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const from = cursor ?? focus;
  if (!from || event.altKey || event.metaKey) return;
  if (event.key === 'Enter') return zoom(from);
  if (event.key === 'Backspace') return zoom(focus?.parent);
  const to = neighbour(from, event.key);
  if (to === undefined) return;
  event.preventDefault();
  moveCursor(to ?? from);
  outline.scrollIntoView({block: 'nearest'});
  const {left, bottom} = outline.getBoundingClientRect();
  showTooltip(to ?? from, left, bottom - 10);
}

/**
 * @param {boolean} isComparing
 * @param {boolean} isSearching
 * @param {string} clock
 * @param {boolean} comparesBytes
 * @param {boolean} isRetained
 */
function createLegend(isComparing, isSearching, clock, comparesBytes, isRetained) {
  if (isSearching) return [createKey('match', 'Matches'), createKey('same', 'Does not match')];
  /** @type {Record<string, boolean>} */
  const isAbsent = {blocked: clock === 'cpu', idle: clock !== 'wall', parked: clock !== 'request'};
  const kinds = Object.entries(KINDS).filter(([kind]) => !isAbsent[kind]);
  if (!isComparing) return isRetained ? [] : kinds.map(([kind, label]) => createKey(kind, label));
  const shades = ['less3', 'less2', 'less1', 'same', 'more1', 'more2', 'more3'].map(createSwatch);
  const [less, more] = comparesBytes ? ['Fewer', 'More bytes'] : ['Smaller', 'Larger share'];
  return [create('li', 'scale', `− ${less}`, create('span', '', ...shades), `+ ${more} than in the baseline`),
    ...isRetained ? [] : [createKey('same', '≈ Within chance')]];
}

/** @type {(...choices: Parameters<typeof createLegend>) => void} */
const showLegend = remember(
  (...choices) => find('#legend').replaceChildren(...createLegend(...choices)), () => [screenKey()]);

/** What the root stands for. */
function describeWhole() {
  const labels = describeLabels();
  if (labels === '') return view.range ? 'the range' : 'the profile';
  const fitted = labels.length > LABELS_LENGTH_MAX ? `${labels.slice(0, LABELS_LENGTH_MAX - 1)}…` : labels;
  return view.range ? `${fitted} in the range` : fitted;
}

/** The tooltip describes a frame as it was, so any choice ends it. */
const hideStaleTooltip = remember(hideTooltip, () => Object.values(view));

/**
 * @param {CallNode} root
 * @param {Uint8Array} [matches] by function
 */
export function showGraph(root, matches) {
  focus = root.follow(view.zoom);
  hideStaleTooltip();
  find('#reset').hidden = focus === root;
  setText('#focus', focus === root
    ? 'Click a frame to zoom in.'
    : `${formatShare(focus.total, root.total)} of ${describeWhole()} is in ${focus.name}`);
  const {hasBaseline, profile, comparesBytes, isRetained} = root.stacks;
  showLegend(hasBaseline, Boolean(matches), profile.report.clock, comparesBytes, isRetained);
  flame.show({root, focus, rootBelow: view.shape === 'flame', matches});
  moveCursor(cursor && root.follow(cursor.address));
}

canvas.addEventListener('mousemove', (event) => {
  moveCursor(flame.nodeAt(event));
  if (cursor) showTooltip(cursor, event.clientX, event.clientY);
});
for (const type of ['mouseleave', 'blur']) canvas.addEventListener(type, () => moveCursor(undefined));
canvas.addEventListener('click', (event) => {
  const node = flame.nodeAt(event);
  moveCursor(undefined);
  zoom(node);
});
canvas.addEventListener('keydown', handleKey);
find('#reset').addEventListener('click', () => setView({zoom: ''}));
