// The profiles at hand: those that the server keeps, opened files, or the one inside a saved page.

import * as api from './api.js';

/** @typedef {import('./profile.js').Report} Report */
/** @typedef {import('./profile.js').Profile} Profile */

/**
 * @typedef {object} Entry
 * @property {string} key for the URL
 * @property {string} label
 * @property {Report} report
 * @property {Profile} [profile]
 * @property {string} [state] of the report, when that profile was fetched
 */

/** The limit of the route `profile/open`. */
export const FILE_MIB_MAX = 32;

/** A large profile costs the host CPU to send, so the wait for its next state grows with that cost. */
const REST_PER_WORK = 10;

/** A long history hardly changes in a second. */
const HISTORY_REST_MS_PER_SECOND = 5;

const embedded = document.querySelector('#embedded')?.textContent;

export const isSavedPage = Boolean(embedded);

/** @type {Entry[]} */
let kept = [];
/** @type {Entry[]} */
const files = [];
/** @type {Report | null} */
let latest = null;
let restUntil = 0;

/** @type {Record<string, string>} */
const TITLES = {history: 'History', heap: 'Lua heap', scrape: 'Scrape'};

/**
 * @param {Report} report
 * @returns {Entry}
 */
function entryOf(report) {
  const title = TITLES[report.origin] ?? 'Profile';
  if (api.isNamed(report)) return {key: report.origin, label: title, report};
  return {key: `${report.id}`, label: report.name ?? (report.id > 0 ? `${title} ${report.id}` : title), report};
}

if (embedded) {
  /** @type {Profile} */
  const profile = JSON.parse(embedded);
  latest = profile.report;
  kept = [{...entryOf(latest), profile}];
}

/** Of the latest manual profile; null until the server has answered. */
export const latestReport = () => latest;

/** Newest first. */
export const listEntries = () => [...kept, ...files].reverse();

/**
 * @param {Entry[]} entries
 * @param {Report | null} report the latest
 * @param {string} key none means the latest profile, or else the history or the heap
 */
function choose(entries, report, key) {
  const keys = key ? [key] : [`${report?.id}`, 'history', 'heap'];
  return keys.map((wanted) => entries.find((entry) => entry.key === wanted)).find(Boolean);
}

/** @param {string} key */
export const findEntry = (key) => choose(listEntries(), latest, key);

/** @param {Report} report */
export const hasStacks = (report) => report.mode !== 'D' && report.samples > 0;

/** @param {Report} report which run of which process it is; the history's start moves */
const identity = (report) => [report.pid, report.origin === 'history' || report.started, report.id].join();

/**
 * Gives the entry the profile at hand, if that is recent enough.
 *
 * @param {Entry} entry
 */
async function fetchProfile(entry) {
  const {report} = entry;
  const known = kept.find((other) => other.profile && identity(other.report) === identity(report));
  const began = performance.now();
  const state = [report.samples, report.running].join();
  // Live memory changes without new samples.
  const isSame = known?.state === state && !(report.view && report.running);
  if (known && (isSame || (report.running && began < restUntil))) {
    Object.assign(entry, {profile: known.profile, state: known.state});
    return;
  }
  Object.assign(entry, {profile: await api.getProfile(report), state});
  // The first answer is slow only because the host reads its symbols.
  const rest = known ? (performance.now() - began) * REST_PER_WORK : 0;
  restUntil = began + Math.max(rest, report.origin === 'history' ? report.duration * HISTORY_REST_MS_PER_SECOND : 0);
}

/**
 * Asks the server what it keeps, and fetches the wanted profiles if they have changed. Others are
 * forgotten, as each may be large.
 *
 * @param {string[]} wanted keys
 */
export async function synchronise(wanted) {
  const [report, reports] = await Promise.all([api.getReport(), api.getList()]);
  // The two answers may be a moment apart, and the latest profile must be in the list.
  const others = reports.filter((other) => other.id !== report.id || api.isNamed(other));
  const entries = [...others, ...report.id === 0 ? [] : [report]].sort((a, b) => a.id - b.id).map(entryOf);
  for (const entry of new Set(wanted.map((key) => choose(entries, report, key)))) {
    if (entry && hasStacks(entry.report)) await fetchProfile(entry);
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
