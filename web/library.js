// The profiles at hand: those that the server keeps, opened files, or the one inside a saved page.

import * as api from './api.js';

/** @typedef {import('./profile.js').Report} Report */
/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {{key: string, label: string, report: Report, profile?: Profile}} Entry `key` is for the URL */

/** The limit of the route `profile/open`. */
export const FILE_MIB_MAX = 32;

const embedded = document.querySelector('#embedded')?.textContent;

export const isSavedPage = Boolean(embedded);

/** @type {Entry[]} */
let kept = [];
/** @type {Entry[]} */
const files = [];
/** @type {Report | null} */
let latest = null;

/**
 * @param {Report} report
 * @returns {Entry}
 */
const entryOf = (report) =>
  ({key: `${report.id}`, label: `${report.origin === 'scrape' ? 'Scrape' : 'Profile'} ${report.id}`, report});

if (embedded) {
  /** @type {Profile} */
  const profile = JSON.parse(embedded);
  latest = profile.report;
  kept = [{...entryOf(latest), profile}];
}

/** Of the latest profile that is not a scrape; null until the server has answered. */
export const latestReport = () => latest;

/** Newest first. */
export const listEntries = () => [...kept, ...files].reverse();

/** @param {string} key none means the latest */
export const findEntry = (key) => listEntries().find((entry) => entry.key === (key || `${latest?.id}`));

/** @param {Report} report */
export const hasStacks = (report) => report.mode !== 'D' && report.samples > 0;

/** @param {Report} report which run of which process it is */
const identity = (report) => [report.pid, report.started, report.id].join();

/** @type {(a: Report, b: Report) => boolean} */
const isSameState = (a, b) => a.samples === b.samples && a.running === b.running;

/**
 * Asks the server what it keeps, and fetches the wanted profiles if they have changed. Others are
 * forgotten, as each may be large.
 *
 * @param {string[]} wanted keys
 */
export async function synchronise(wanted) {
  const [report, reports] = await Promise.all([api.getReport(), api.getList()]);
  const keys = wanted.map((key) => key || `${report.id}`);
  // The two answers may be a moment apart, and the latest profile must be in the list.
  const others = reports.filter(({id}) => id !== report.id);
  const entries = [...others, ...report.id === 0 ? [] : [report]].sort((a, b) => a.id - b.id).map(entryOf);
  for (const entry of entries) {
    if (!keys.includes(entry.key) || !hasStacks(entry.report)) continue;
    const known = kept.find((old) => identity(old.report) === identity(entry.report))?.profile;
    entry.profile = known && isSameState(known.report, entry.report) ? known : await api.getProfile(entry.report.id);
  }
  latest = report;
  kept = entries;
}

/**
 * @param {File} file
 * @returns {Promise<string>} its key
 */
export async function openFile(file) {
  if (isSavedPage) throw new Error('a saved page has no readers. Drop the file on the page of a running server.');
  if (file.size > FILE_MIB_MAX * 2 ** 20) throw new Error(`it is larger than ${FILE_MIB_MAX} MiB`);
  const profile = await api.open(file);
  const key = `file${files.length + 1}`;
  files.push({key, label: file.name, report: profile.report, profile});
  return key;
}
