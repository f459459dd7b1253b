// How a kind of frame looks: its colour from style.css, and a line that tells kinds apart without colour.

import {create} from './text.js';

/** @typedef {import('./profile.js').Kind} Kind */
/** @typedef {[x: number, y: number, width: number, height: number]} Rectangle */

/** @type {Record<string, number[] | undefined>} the dashes of the line along a box's lower edge */
const DASHES = {compiled: [], builtin: [2, 2], native: [1, 5], gc: [8, 3], jit: [6, 2, 2, 2], blocked: [3, 9]};
const LINED_WIDTH_MIN = 6;
const SWATCH_WIDTH = 20;
const SWATCH_HEIGHT = 12;

const rootStyle = getComputedStyle(document.documentElement);

/** @param {string} name */
export const colour = (name) => rootStyle.getPropertyValue(`--${name}`);

/**
 * Gives the canvas the screen's own pixels, and clears it.
 *
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepare(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
  context.scale(devicePixelRatio, devicePixelRatio);
  context.textBaseline = 'middle';
  return context;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {string} look a kind, or another colour of style.css
 * @param {Rectangle[]} boxes
 */
export function paintBoxes(context, look, boxes) {
  context.fillStyle = colour(look);
  for (const [x, y, width, height] of boxes) context.fillRect(x, y, width, height);
  const dashes = DASHES[look];
  if (!dashes) return;
  context.strokeStyle = colour('mark');
  context.lineWidth = 2;
  context.setLineDash(dashes);
  for (const [x, y, width, height] of boxes) {
    if (width < LINED_WIDTH_MIN) continue;
    context.beginPath();
    context.moveTo(x, y + height - 1);
    context.lineTo(x + width, y + height - 1);
    context.stroke();
  }
  context.setLineDash([]);
}

/** @param {string} look */
export function createSwatch(look) {
  const swatch = create('canvas', 'swatch');
  paintBoxes(prepare(swatch, SWATCH_WIDTH, SWATCH_HEIGHT), look, [[0, 0, SWATCH_WIDTH, SWATCH_HEIGHT]]);
  return swatch;
}

/**
 * An entry of a legend.
 *
 * @param {string} look
 * @param {...(string | Node)} label
 */
export const createKey = (look, ...label) => create('li', '', createSwatch(look), ...label);

/** Differs whenever a swatch would look different. */
export const screenKey = () => `${colour('ink')} ${devicePixelRatio}`;

/** @param {() => void} repaint called when the size, the theme or the density of pixels changes */
export function onScreenChange(repaint) {
  addEventListener('resize', repaint);
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', repaint);
  const watchDensity = () => matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener('change', () => {
    watchDensity();
    repaint();
  }, {once: true});
  watchDensity();
}
