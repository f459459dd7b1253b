// Which memory the process has: the figures of now, and their course while the history runs.

import {attempt} from './actions.js';
import {act, getMemory, getMemoryHistory} from './api.js';
import {findEntry} from './library.js';
import {remember} from './remember.js';
import {create, find, formatBytes, formatMoment, setText, showText} from './text.js';

/** @typedef {import('./api.js').Figures} Figures */

/** style.css has a line for each, in this order. */
const PARTS = Object.entries({rss: 'RSS', lua_heap: 'Lua heap', malloc: 'malloc', mcode: 'Machine code',
  ljprof: 'ljprof', memtx: 'memtx', vinyl: 'vinyl', runtime: 'runtime'});
/** Of the plot's viewBox. */
const [WIDTH, HEIGHT] = [600, 100];
/** A long history hardly changes in a second. */
const REST_MS_PER_POINT = 5;

const plot = find('#plot svg');

/** @type {Awaited<ReturnType<typeof getMemory>> | undefined} */
let now;
/** @type {Figures[]} */
let course = [];
let restUntil = 0;
/** @type {Figures | undefined} */
let pointed;

/**
 * Workers measure at times of their own, so each one's last point counts until its next is overdue.
 *
 * @param {Figures[]} points oldest first
 * @returns {Figures[]} at most one for each unit of the plot's width
 */
function sumWorkers(points) {
  /** @type {Map<number, number[]>} */
  const times = new Map();
  for (const {pid, time} of points) {
    if (!times.get(pid)?.push(time)) times.set(pid, [time]);
  }
  const [start, end] = [points[0]?.time, points[points.length - 1]?.time];
  // Until every worker has its first point, the sum would show a growth that never was.
  let from = start;
  const lasts = new Map([...times].map(([pid, own]) => {
    if (own[0] - start < (own[1] - own[0] || 1)) from = Math.max(from, own[0]);
    const last = own[own.length - 1];
    return [pid, last + 2 * Math.max(last - own[own.length - 2] || 0, 1)];
  }));
  /** @type {Map<number, Figures>} */
  const current = new Map();
  /** @param {number} time */
  const columnOf = (time) => Math.floor(WIDTH * (time - start) / (end - start));
  return points.flatMap((point, i) => {
    const {time} = point;
    current.set(point.pid, point);
    if (time < from || columnOf(time) === columnOf(points[i + 1]?.time)) return [];
    const alive = [...current.values()].filter(({pid}) => time <= (lasts.get(pid) ?? 0));
    const sums = PARTS.map(([key]) => [key, alive.reduce((sum, each) => sum + (each[key] ?? 0), 0)]);
    return [{time, ...Object.fromEntries(sums)}];
  });
}

export async function loadPlot() {
  now = await getMemory();
  if (!findEntry('history')) course = [];
  else if (performance.now() > restUntil) {
    const points = await getMemoryHistory() ?? [];
    course = sumWorkers(points);
    restUntil = performance.now() + points.length * REST_MS_PER_POINT;
  }
}

/** @param {Figures} point */
const momentOf = ({time}) => formatMoment(Math.round(time) * 1000);

/** @param {Figures} point */
const placeOf = ({time}) => WIDTH * (time - course[0].time) / (course[course.length - 1].time - course[0].time);

/** @type {(points: Figures[]) => void} */
const draw = remember((points) => {
  const top = Math.max(...points.flatMap((point) => PARTS.map(([key]) => point[key])), 1);
  plot.replaceChildren(...PARTS.flatMap(([key], i) => {
    if (!points.some((point) => point[key])) return [];
    const line = document.createElementNS(plot.namespaceURI, 'polyline');
    line.setAttribute('class', `part${i}`);
    line.setAttribute('points', points.map((point) => [placeOf(point), HEIGHT * (1 - point[key] / top)]).join(' '));
    return [line];
  }));
  setText('#plot-scale', `${momentOf(points[0])}–${momentOf(points[points.length - 1])} · 0 to ${formatBytes(top)}`);
});

export function showPlot() {
  const figures = pointed ?? now;
  find('#plot').hidden = course.length < 2;
  find('#plot-start').hidden = Boolean(findEntry('history'));
  if (course.length > 1) draw(course);
  showText('#memory-warnings', now?.warnings?.join(' '));
  if (!figures) return;
  const workers = now?.workers?.length ?? 1;
  find('#parts').replaceChildren(
    create('li', '', (pointed ? `At ${momentOf(pointed)}` : 'Now') + (workers > 1 ? ', in all workers:' : ':')),
    ...PARTS.flatMap(([key, label], i) => (now?.[key] === undefined ? []
      : [create('li', '', create('i', `part${i}`), `${label} `, create('b', '', formatBytes(figures[key])))])));
}

plot.addEventListener('pointermove', ({clientX}) => {
  const {left, width} = plot.getBoundingClientRect();
  pointed = course.find((point) => placeOf(point) >= WIDTH * (clientX - left) / width);
  showPlot();
});
plot.addEventListener('pointerleave', () => {
  pointed = undefined;
  showPlot();
});
find('#plot-start').addEventListener('click', () => attempt('start the history', () => act('history/start')));
