// The profiles at hand: those that the server keeps, opened files, or the one inside a saved page.

import * as api from './api.js';

/** @typedef {import('./profile.js').Report} Report */
/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {{key: string, label: string, report: Report, profile?: Profile}} Entry `key` is for the URL */

/** The limit of the route `profile/open`. */
export const FILE_MIB_MAX = 32;

/** A large profile costs the host CPU to send, so the wait for its next state grows with that cost. */
const REST_PER_WORK = 10;

const embedded = document.querySelector('#embedded')?.textContent;

export const isSavedPage = Boolean(embedded);

/** @type {Entry[]} */
let kept = [];
/** @type {Entry[]} */
const files = [];
/** @type {Report | null} */
let latest = null;
let restUntil = 0;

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

/**
 * @param {Report} report
 * @returns {Promise<Profile>} the one at hand, if that is recent enough
 */
async function fetchProfile(report) {
  const known = kept.find((entry) => identity(entry.report) === identity(report))?.profile;
  const began = performance.now();
  const isSame = known?.report.samples === report.samples && known.report.running === report.running;
  if (known && (isSame || (report.running && began < restUntil))) return known;
  const profile = await api.getProfile(report.id);
  // The first answer is slow only because the host reads its symbols.
  if (known) restUntil = began + (performance.now() - began) * REST_PER_WORK;
  return profile;
}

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
    if (keys.includes(entry.key) && hasStacks(entry.report)) entry.profile = await fetchProfile(entry.report);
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
