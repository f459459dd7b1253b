// The profile over time, stacked by the state of the VM. Dragging or the arrow keys choose a range.

import {colour, prepare} from './paint.js';
import {selectSamples, timeOrigin} from './profile.js';
import {STATES, STATE_GROUPS} from './states.js';
import {find, formatMoment, formatRange} from './text.js';
import {parseRange, setView, view, wantedLabels} from './view.js';

/** @typedef {import('./view.js').Span} Span */
/** @typedef {{start: number, step: number, bars: number[][]}} Timeline a bar has a weight for each of LOOKS */

const BARS_MAX = 160;
/** A spike of a few seconds has to show in an hour. */
const HISTORY_BARS_MAX = 720;
const BAR_SAMPLES_MIN = 8;
/** Times are multiples of 8 ms, so short bars of another length would have false spikes. */
const SHORT_STEPS = [40, 80, 200];
const CLOCK_TICKS = [0.5, 1, 2, 5, 10, 15, 30, 60, 180, 720].map((minutes) => minutes * 60000);
const AXIS_HEIGHT = 16;
const TICK_SPACING_MIN = 70;

const LOOKS = STATE_GROUPS.map(({kind}) => kind);
const GROUP_OF_STATE = STATES.map((state) => STATE_GROUPS.findIndex(({states}) => states.includes(state)));

/** @type {HTMLCanvasElement} */
const canvas = find('#strip canvas');

/** @type {Timeline} */
let timeline = {start: 0, step: 1, bars: []};
/** @type {Span | null} */
let baseRange = null;
/** @type {{anchor: number, range: Span | null} | null} */
let drag = null;

/** @param {number} least the result is the next of 1, 2, 5, 10, 20… */
function roundUp(least) {
  const power = 10 ** Math.floor(Math.log10(Math.max(least, 1)));
  return power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
}

/**
 * @param {import('./profile.js').Profile} profile
 * @returns {Timeline | null} null when the samples have no times
 */
export function buildTimeline(profile) {
  const {report, samples} = profile;
  const last = samples.time_ms.reduce((a, b) => Math.max(a, b));
  const origin = timeOrigin(profile);
  if (last === 0 && origin === 0) return null;
  const length = Math.max(last + 1, report.duration * 1000);
  // The history keeps time to ten intervals.
  const least = origin > 0
    ? Math.max(length / HISTORY_BARS_MAX, Math.min(report.interval * 10, 1000))
    : Math.max(length / BARS_MAX, Math.min(report.interval * BAR_SAMPLES_MIN, length / 10));
  const step = SHORT_STEPS.find((short) => short >= least) ?? roundUp(least);
  const offset = origin % step;
  const bars = Array.from({length: Math.ceil((offset + length) / step)}, () => LOOKS.map(() => 0));
  const isWanted = selectSamples(profile, null, wantedLabels());
  for (let sample = 1; sample < samples.count.length; sample++) {
    const look = GROUP_OF_STATE[samples.state[sample]];
    // Idle time would fill every bar to the top.
    if (LOOKS[look] === 'idle' || !isWanted(sample)) continue;
    bars[Math.floor((offset + samples.time_ms[sample]) / step)][look] += samples.count[sample];
  }
  return {start: origin - offset, step, bars};
}

function paint() {
  const {clientWidth: width, clientHeight} = canvas;
  const {start, step, bars} = timeline;
  const context = prepare(canvas, width, clientHeight);
  const height = clientHeight - AXIS_HEIGHT;
  const length = step * bars.length;
  /** @param {number} time */
  const xOf = (time) => Math.round(width * Math.max(0, Math.min((time - start) / length, 1)));
  const range = drag?.range ?? parseRange(view.range);
  const tallest = Math.max(1, ...bars.map((bar) => bar.reduce((a, b) => a + b)));
  const colours = LOOKS.map(colour);
  const gap = Number(width / bars.length >= 4);
  bars.forEach((bar, index) => {
    const time = start + index * step;
    context.globalAlpha = !range || (time >= range[0] && time < range[1]) ? 1 : 0.35;
    let y = height;
    bar.forEach((weight, group) => {
      const part = (height - 2) * weight / tallest;
      context.fillStyle = colours[group];
      context.fillRect(xOf(time), y -= part, Math.max(xOf(time + step) - xOf(time) - gap, 1), part);
    });
  });
  context.globalAlpha = 1;
  context.font = '11px system-ui, sans-serif';
  context.fillStyle = colour('line');
  context.fillRect(0, height, width, 1);
  context.fillStyle = colour('muted');
  const least = length * TICK_SPACING_MIN / width;
  const tick = (start > 0 && least > CLOCK_TICKS[0] / 3 && CLOCK_TICKS.find((ms) => ms >= least)) || roundUp(least);
  for (let time = Math.ceil(start / tick) * tick; xOf(time) < width - TICK_SPACING_MIN / 2; time += tick) {
    context.fillRect(xOf(time), height, 1, 4);
    context.fillText(formatMoment(time), xOf(time) + 3, height + 10);
  }
  /** @type {(span: Span, look: string, dashes: number[]) => void} */
  const frame = ([from, to], look, dashes) => {
    context.strokeStyle = colour(look);
    context.lineWidth = 2;
    context.setLineDash(dashes);
    context.strokeRect(xOf(from) + 1, 1, xOf(to) - xOf(from) - 2, height - 1);
  };
  if (baseRange) frame(baseRange, 'muted', [4, 3]);
  if (range) frame(range, 'accent', []);
  find('#range').textContent = range ? `Showing ${formatRange(range)}` : 'Drag over the strip to see a range.';
}

/**
 * @param {Timeline | null} shown
 * @param {Span | null} baseline a range of the same profile
 */
export function showStrip(shown, baseline) {
  find('#strip').hidden = find('#range').hidden = !shown;
  find('#whole').hidden = view.range === '';
  if (!shown) return;
  timeline = shown;
  baseRange = baseline;
  paint();
}

/** @param {number} bar */
const clamp = (bar) => Math.max(0, Math.min(bar, timeline.bars.length - 1));

/** @param {PointerEvent} event */
const barAt = ({offsetX}) => clamp(Math.floor(timeline.bars.length * offsetX / canvas.clientWidth));

/** @param {number} bar */
const timeOfBar = (bar) => timeline.start + bar * timeline.step;

/** @param {number} time */
const barOfTime = (time) => Math.floor((time - timeline.start) / timeline.step);

/** @type {(a: number, b: number) => Span} */
const spanOfBars = (a, b) => [timeOfBar(Math.min(a, b)), timeOfBar(Math.max(a, b) + 1)];

canvas.addEventListener('pointerdown', (event) => {
  if (event.button !== 0) return;
  canvas.setPointerCapture(event.pointerId);
  // A time, because the bars of a live profile may widen during the drag.
  drag = {anchor: timeOfBar(barAt(event)), range: null};
});
canvas.addEventListener('pointermove', (event) => {
  if (!drag) return;
  drag.range = spanOfBars(barOfTime(drag.anchor), barAt(event));
  paint();
});
canvas.addEventListener('lostpointercapture', () => {
  const range = drag?.range;
  drag = null;
  setView({range: range?.join('-') ?? ''});
});
canvas.addEventListener('keydown', (event) => {
  const move = {ArrowLeft: -1, ArrowRight: 1}[event.key];
  if (!move || event.altKey || event.metaKey) return;
  event.preventDefault();
  const range = parseRange(view.range);
  let [first, last] = [0, 0];
  if (range) {
    first = clamp(barOfTime(range[0]) + (event.shiftKey ? 0 : move));
    last = Math.max(first, clamp(barOfTime(range[1] - 1) + move));
  }
  setView({range: spanOfBars(first, last).join('-')}, {replace: Boolean(range)});
});
find('#whole').addEventListener('click', () => setView({range: ''}));
