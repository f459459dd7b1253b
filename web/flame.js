// Draws a call tree, and says what is where. The canvas covers only the rows scrolled into sight.

import {colour, paintBoxes, prepare} from './paint.js';
import {shortName} from './text.js';

/** @typedef {import('./tree.js').CallNode} CallNode */
/** @typedef {import('./paint.js').Rectangle} Rectangle */
/** @typedef {{node: CallNode, x: number, width: number}} Box */
/** @typedef {{root: CallNode, focus: CallNode, rootBelow: boolean, matches?: Uint8Array}} Scene */

const ROW_HEIGHT = 20;
const ROWS_MIN = 8;
/** Rows with only thinner boxes are left to scrolling, so that the tables stay near. */
const SPIKE_WIDTH = 12;
const PADDING = 4;
const BOX_WIDTH_MIN = 1;
const LABEL_LENGTH_MIN = 3;
/** The changes of share from which a box gets the first, second and third shade. */
const CHANGE_STEPS = [0.005, 0.03, 0.1];

/**
 * Gives up a Lua function's directories, then its file, then the end of its name.
 *
 * @param {CallNode} node
 * @param {number} length in characters
 */
function fitLabel({name, kind, stacks, calleesFirst}, length) {
  // The holder is the box above.
  if (stacks.isRetained && !calleesFirst) name = name.replace(/ \(in .*/, '');
  if (name.length <= length) return name;
  const place = kind === 'lua' || stacks.isRetained ? name.indexOf(' (') : -1;
  const bare = place < 0 ? name : name.slice(0, place);
  if (place >= 0 && shortName(name).length <= length) return shortName(name);
  return bare.length <= length ? bare : `${bare.slice(0, length - 1)}…`;
}

/**
 * The focus and its callers take the whole width.
 *
 * @param {CallNode} focus
 * @param {number} width
 * @returns {Box[][]} a row for each depth
 */
function layOut(focus, width) {
  const scale = width / focus.total;
  const rows = focus.path.map((node) => [{node, x: 0, width}]);
  for (;;) {
    const row = [];
    for (const caller of rows[rows.length - 1]) {
      let x = caller.x;
      for (const node of caller.node.children) {
        const box = {node, x, width: node.total * scale};
        if (box.width >= BOX_WIDTH_MIN) row.push(box);
        x += box.width;
      }
    }
    if (row.length === 0) return rows;
    rows.push(row);
  }
}

/** @param {CallNode} node a change within chance counts as none */
const changeOf = ({stacks, total, baseTotal}) =>
  (stacks.isRealChange(baseTotal, total) ? stacks.change(total, baseTotal) : 0);

/**
 * @param {CallNode} node
 * @param {Uint8Array} [matches]
 */
function lookOf(node, matches) {
  if (matches) return matches[node.function] ? 'match' : 'same';
  if (!node.stacks.hasBaseline) return node.kind;
  const change = changeOf(node);
  const shade = CHANGE_STEPS.filter((step) => Math.abs(change) >= step).length;
  return shade === 0 ? 'same' : `${change > 0 ? 'more' : 'less'}${shade}`;
}

export class FlameGraph {
  #scroller;
  #canvas;
  /** @type {Scene | null} */
  #scene = null;
  /** @type {Box[][]} */
  #rows = [];
  /** Of all rows, in sight or not. */
  #height = 0;
  /** How much of that was below the canvas at the last painting. */
  #heightBelow = 0;

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLCanvasElement} canvas inside a child of the scroller
   */
  constructor(scroller, canvas) {
    this.#scroller = scroller;
    this.#canvas = canvas;
    scroller.addEventListener('scroll', () => this.#paint());
  }

  /** @param {Scene} scene */
  show(scene) {
    const scroller = this.#scroller;
    const before = this.#scene;
    const {root, focus, rootBelow} = this.#scene = scene;
    this.#rows = layOut(focus, scroller.clientWidth);
    // A zoom keeps the height, so that nothing moves under the pointer.
    if (root !== before?.root || focus === root) {
      const rows = focus === root ? this.#rows : layOut(root, scroller.clientWidth);
      const {length} = rows.filter((row) => row.some(({width}) => width >= SPIKE_WIDTH));
      scroller.style.height = `${Math.max(length + 1, ROWS_MIN) * ROW_HEIGHT}px`;
    }
    this.#height = Math.max(this.#rows.length * ROW_HEIGHT, scroller.clientHeight);
    /** @type {HTMLElement} */ (this.#canvas.parentElement).style.height = `${this.#height}px`;
    this.#canvas.style.height = `${scroller.clientHeight}px`;
    if (focus.address !== before?.focus.address || rootBelow !== before.rootBelow) {
      const margin = 2 * ROW_HEIGHT;
      scroller.scrollTop = this.#top(focus) - (rootBelow ? scroller.clientHeight - ROW_HEIGHT - margin : margin);
    } else if (rootBelow) {
      scroller.scrollTop = this.#height - scroller.clientHeight - this.#heightBelow;
    }
    this.#paint();
  }

  /**
   * @param {MouseEvent} event
   * @returns {CallNode | undefined}
   */
  nodeAt({clientX, clientY}) {
    const {left, top} = this.#canvas.getBoundingClientRect();
    const x = clientX - left;
    const y = clientY - top + this.#scroller.scrollTop;
    const row = this.#rows[Math.floor((this.#scene?.rootBelow ? this.#height - y : y) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.node;
  }

  /**
   * @param {number} depth
   * @returns {CallNode[]} those that are drawn, from the left
   */
  row(depth) {
    return this.#rows[depth]?.map(({node}) => node) ?? [];
  }

  /**
   * @param {CallNode} node
   * @returns {Rectangle | undefined} among all rows, if the node is drawn
   */
  locate(node) {
    const box = this.#rows[node.depth]?.find((candidate) => candidate.node === node);
    return box && [box.x, this.#top(node), box.width, ROW_HEIGHT - 1];
  }

  /** @param {CallNode} node */
  #top({depth}) {
    return this.#scene?.rootBelow ? this.#height - (depth + 1) * ROW_HEIGHT : depth * ROW_HEIGHT;
  }

  #paint() {
    if (!this.#scene) return;
    const {focus, matches} = this.#scene;
    const {clientWidth, clientHeight, scrollTop} = this.#scroller;
    this.#heightBelow = this.#height - clientHeight - scrollTop;
    const context = prepare(this.#canvas, clientWidth, clientHeight);
    context.translate(0, -Math.round(scrollTop));
    const rows = this.#rows.filter(([{node}]) =>
      this.#top(node) + ROW_HEIGHT > scrollTop && this.#top(node) < scrollTop + clientHeight);
    for (const row of rows) {
      const {node} = row[0];
      context.globalAlpha = node.depth < focus.depth ? 0.45 : 1;
      paintRow(context, row, this.#top(node), matches);
    }
    context.globalAlpha = 1;
    context.font = `12px ${colour('mono')}`;
    context.fillStyle = colour('ink');
    const characterWidth = context.measureText('m').width;
    for (const row of rows) {
      for (const {node, x, width} of row) {
        const room = width - 2 * PADDING;
        if (room < LABEL_LENGTH_MIN * characterWidth) continue;
        const label = labelOf(node, Math.floor(room / characterWidth));
        context.fillText(label, Math.round(x) + PADDING, this.#top(node) + ROW_HEIGHT / 2 - 1, room);
      }
    }
  }
}

/**
 * A change is also written out, for those who cannot tell its colour.
 *
 * @param {CallNode} node
 * @param {number} length in characters
 */
function labelOf(node, length) {
  const change = changeOf(node);
  const prefix = Math.abs(change) >= CHANGE_STEPS[0] ? node.stacks.formatChange(node.total, node.baseTotal) : '';
  if (prefix === '') return fitLabel(node, length);
  const rest = length - prefix.length - 1;
  if (rest >= LABEL_LENGTH_MIN) return `${prefix} ${fitLabel(node, rest)}`;
  return prefix.length <= length ? prefix : '';
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Box[]} row
 * @param {number} y
 * @param {Uint8Array} [matches]
 */
function paintRow(context, row, y, matches) {
  /** @type {Record<string, Rectangle[]>} */
  const byLook = {};
  /** @type {(look: string, from: number, to: number) => void} */
  const add = (look, from, to) => {
    if (to > from) (byLook[look] ??= []).push([from, y, to - from, ROW_HEIGHT - 1]);
  };
  for (const {node, x, width} of row) {
    const look = lookOf(node, matches);
    const left = Math.round(x);
    const right = Math.max(Math.round(x + width) - 1, left + 1);
    const split = look === 'lua' ? right - Math.round((right - left) * node.compiledPart / node.total) : right;
    add(look, left, split);
    add('compiled', split, right);
  }
  for (const [look, boxes] of Object.entries(byLook)) paintBoxes(context, look, boxes);
}
