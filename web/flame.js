// Draws a call tree on a canvas, callers above callees, and says what is under the pointer.

import {KINDS} from './profile.js';
import {pathTo} from './tree.js';

/** @typedef {import('./tree.js').CallNode} CallNode */
/** @typedef {{node: CallNode, x: number, width: number}} Box */

const ROW_HEIGHT = 20;
const PADDING = 4;
const BOX_WIDTH_MIN = 0.5;
const LABEL_LENGTH_MIN = 3;
/** A taller canvas stays blank in some browsers. */
const CANVAS_HEIGHT_MAX = 32000;

/**
 * Gives up a Lua function's folders, then its file, then the end of its name.
 *
 * @param {CallNode} node
 * @param {number} length in characters
 */
function fitLabel({name, kind}, length) {
  if (name.length <= length) return name;
  const place = kind === 'lua' ? name.indexOf(' (') : -1;
  const bare = place < 0 ? name : name.slice(0, place);
  const slash = name.lastIndexOf('/');
  if (place >= 0 && slash > place) {
    const short = `${bare} (${name.slice(slash + 1)}`;
    if (short.length <= length) return short;
  }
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
  const rows = pathTo(focus).map((node) => [{node, x: 0, width}]);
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

export class FlameGraph {
  #canvas;
  /** @type {CallNode | null} */
  #focus = null;
  /** @type {Box[][]} */
  #rows = [];

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    // The height is ours to set; only the width, the zoom and the theme change from outside.
    addEventListener('resize', () => this.#draw());
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.#draw());
  }

  /** @param {CallNode} focus */
  show(focus) {
    this.#focus = focus;
    this.#draw();
  }

  /**
   * @param {MouseEvent} event
   * @returns {CallNode | undefined}
   */
  nodeAt({clientX, clientY}) {
    const {left, top} = this.#canvas.getBoundingClientRect();
    const x = clientX - left;
    const row = this.#rows[Math.floor((clientY - top) / ROW_HEIGHT)];
    return row?.find((box) => x >= box.x && x < box.x + box.width)?.node;
  }

  #draw() {
    const canvas = this.#canvas;
    const context = canvas.getContext('2d');
    const width = canvas.clientWidth;
    if (!this.#focus || !context || width === 0) return;
    this.#rows = layOut(this.#focus, width);
    const height = this.#rows.length * ROW_HEIGHT;
    const ratio = Math.min(devicePixelRatio, CANVAS_HEIGHT_MAX / height);
    canvas.style.height = `${height}px`;
    canvas.width = Math.round(width * ratio);
    canvas.height = Math.round(height * ratio);
    context.scale(ratio, ratio);
    this.#paint(context, this.#focus.depth);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {number} focusDepth
   */
  #paint(context, focusDepth) {
    const style = getComputedStyle(this.#canvas);
    const ink = style.color;
    const colours = Object.fromEntries(
      Object.keys(KINDS).map((kind) => [kind, style.getPropertyValue(`--${kind}`)]));
    context.font = `${style.fontSize} ${style.fontFamily}`;
    context.textBaseline = 'middle';
    const characterWidth = context.measureText('m').width;
    for (const {node, x, width} of this.#rows.flat()) {
      const y = node.depth * ROW_HEIGHT;
      const left = Math.round(x);
      const aboveFocus = node.depth < focusDepth;
      context.globalAlpha = aboveFocus ? 0.35 : 1;
      context.fillStyle = colours[node.kind];
      context.fillRect(left, y, Math.max(Math.round(x + width) - left - 1, 1), ROW_HEIGHT - 1);
      const room = width - 2 * PADDING;
      const length = Math.floor(room / characterWidth);
      if (length < LABEL_LENGTH_MIN) continue;
      context.globalAlpha = aboveFocus ? 0.7 : 1;
      context.fillStyle = ink;
      context.fillText(fitLabel(node, length), left + PADDING, y + ROW_HEIGHT / 2, room);
    }
  }
}
