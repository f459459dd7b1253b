// What the JIT compiler has given up on: a page of its own, and the notes under a function's lines.

import {getCompilerReport} from './api.js';
import {canRecord, findEntry, loadProfiles} from './library.js';
import {remember} from './remember.js';
import {create, createPlace, find, formatCount, formatShare, showText} from './text.js';

/** @typedef {import('./profile.js').CompilerReport} CompilerReport */
/** @typedef {import('./profile.js').Site} Site */

/** A report costs the host an export, so the wait for the next grows with that cost. */
const COMPILER_REST_PER_WORK = 10;

/** @type {CompilerReport | null | undefined} the server's; null if it has never recorded */
let recorded;
let nextReportAt = 0;

/** Where nothing can be recorded, the report is the one that was saved with the profile. */
const shownReport = () => (canRecord() ? recorded : findEntry('')?.profile?.jit);

/** @param {Site} site */
const createAdvice = ({reason, advice}) => [create('strong', '', reason), ` ${advice}`];

/**
 * @param {Site} site
 * @param {boolean} isRanked
 */
function createSite(site, isRanked) {
  const title = create('code', 'fitted', site.function, ...createPlace(`${site.file}:${site.line})`, ' ('));
  const aborts = site.aborts > 0 ? `, ${formatCount(site.aborts)} aborts` : '';
  return create('li', '',
    create('b', 'number', isRanked ? formatShare(site.share, 100) : '–'),
    create('div', '',
      create('div', 'group', title, create('span', 'muted', site.state + aborts)),
      create('p', '', ...createAdvice(site))));
}

/** @param {CompilerReport | null | undefined} report */
function drawReport(report) {
  const {warnings = [], sites = [], cpu_seconds: seconds = 0} = report ?? {};
  showText('#compiler-counters', report
    ? `${formatCount(report.traces)} traces, ${formatCount(report.flushes)} flushes. ` +
      (seconds > 0 ? `The shares are of ${seconds.toFixed(1)} s of CPU time.` : '')
    : '');
  find('#compiler-warnings').replaceChildren(...warnings.map((warning) => create('p', 'warning', warning)));
  find('#sites').replaceChildren(...sites.map((site) => createSite(site, seconds > 0)));
  const wait = report === null ? 'Start sampling to see which loops the compiler gives up on, and why.' : 'Loading.';
  const absence = report ? 'The compiler has given up on nothing that costs time.' : wait;
  showText('#no-sites', sites.length > 0 ? '' : absence);
}

const drawChangedReport = remember(drawReport);

async function loadReport() {
  if (!canRecord()) return loadProfiles();
  const began = performance.now();
  if (began < nextReportAt) return undefined;
  const report = await getCompilerReport();
  // New elements would end the user's selection.
  if (JSON.stringify(report) !== JSON.stringify(recorded)) recorded = report;
  nextReportAt = began + (performance.now() - began) * COMPILER_REST_PER_WORK;
  return undefined;
}

/** @type {import('./navigation.js').Page} */
export const compilerPage = {
  element: find('#compiler-page'),
  load: loadReport,
  show: () => drawChangedReport(shownReport()),
  hasSavedData: () => Boolean(findEntry('')?.profile?.jit),
};

/** @type {import('./source.js').Source} */
export const compilerSource = {
  name: 'jit',
  isOn: () => Boolean(recorded?.running),
  hasData: () => Boolean(recorded?.sites.length),
  onSwitch: () => {
    nextReportAt = 0;
  },
};

/**
 * Each site of a function stands under the line where it fails, or else where it starts, or else under the last.
 *
 * @param {CompilerReport | undefined} report
 * @param {{name: string, file: string, lines: number[]}} shown a function, and the lines that have rows
 * @returns {{index: number, row: HTMLElement}[]} the index is that of the line
 */
export function createSiteNotes(report, {name, file, lines}) {
  const told = new Set();
  return (report?.sites ?? []).flatMap((site) => {
    const failing = site.at?.file === file ? lines.indexOf(site.at.line) : -1;
    const startsHere = site.file === file && name.startsWith(`${site.function} (`)
      && (site.function !== 'anonymous' || lines.includes(site.line));
    if ((failing < 0 && !startsHere) || told.has(site.advice)) return [];
    told.add(site.advice);
    const index = [failing, lines.indexOf(site.line), lines.length - 1].find((place) => place >= 0) ?? 0;
    const lead = site.state === 'stitched' ? 'Stitched: ' : 'Not compiled: ';
    const cell = Object.assign(create('td', '', create('p', 'warning', lead, ...createAdvice(site))), {colSpan: 2});
    return [{index, row: create('tr', 'site', cell)}];
  });
}
