// The profiles at hand: those that the server keeps, opened files, or the one inside a saved page.

import {getList, getProfile, getReport, isNamed, uploadFile} from './api.js';
import {listMemoryViews, loadNative} from './memory_views.js';
import {listMoments, loadMoment} from './moments.js';
import {comparesBytes} from './profile.js';
import {amendView, openView, view} from './view.js';

/** @typedef {import('./profile.js').Report} Report */
/** @typedef {import('./profile.js').Profile} Profile */

/**
 * @typedef {object} Entry
 * @property {string} key a number or a name, which another profile has after a restart
 * @property {string} address `key~stamp`, which no other profile has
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
let lost = '';
/** @type {Map<string, string>} the later address of a group's profile, whose start moves as workers are replaced */
const moved = new Map();
let restUntil = 0;

/** @type {Record<string, string>} */
const TITLES = {history: 'History', heap: 'Lua heap', requests: 'Slow requests', scrape: 'Scrape'};

/**
 * @param {string} key
 * @param {unknown[]} facts that tell this profile from others with that key
 */
function addressOf(key, facts) {
  const hash = [...facts.join()].reduce((sum, letter) => Math.imul(sum ^ letter.charCodeAt(0), 16777619), 1);
  return `${key}~${(hash >>> 0).toString(36)}`;
}

/**
 * @param {Report} report
 * @returns {Entry}
 */
function entryOf(report) {
  const {id, origin, pid, name, started, samples} = report;
  const title = comparesBytes(report) ? 'Memory' : TITLES[origin] ?? 'Profile';
  const key = isNamed(report) ? origin : `${id}`;
  // Any worker may answer for a group, and the history's start moves.
  const facts = [latest?.workers ? '' : [pid, id], origin === 'history' || started, origin === 'file' && samples];
  const label = isNamed(report) ? title : name ?? (id > 0 ? `${title} ${id}` : title);
  return {key, address: addressOf(key, facts), label, report};
}

if (embedded) {
  /** @type {Profile} */
  const profile = JSON.parse(embedded);
  latest = profile.report;
  kept = [{...entryOf(latest), profile}];
}

/** Of the latest manual profile; null until the server has answered. */
export const latestReport = () => latest;

/** Not so for a saved page, nor for `ljprof view`, which has nothing worth profiling. */
export const canRecord = () => !isSavedPage && latest?.origin !== 'file' && !kept.some(({report}) => report.name);

/** The address of a profile that was running when its process ended, if any. */
export const lostRecording = () => lost;

/** Newest first. */
export const listEntries = () => [...kept, ...files, ...listMoments(), ...listMemoryViews()].reverse();

/** @param {string} id an address or a key */
export const keyOf = (id) => id.split('~')[0];

/**
 * @param {string} id an address or a key. `latest` is the latest manual profile, or else a scrape or a file.
 *     `retained` is the latest snapshot. None is that manual profile, or else the history or the heap
 * @returns {Entry | undefined}
 */
export function findEntry(id) {
  const entries = listEntries();
  if (id === '') return findEntry(`${latest?.id}`) ?? findEntry('history') ?? findEntry('heap');
  if (id === 'latest') return findEntry(`${latest?.id}`) ?? entries.find(({report}) => !isNamed(report));
  if (id === 'retained') return entries.find(({key}) => key.startsWith(id));
  return entries.find(({key, address}) => key === id || address === (moved.get(id) ?? id));
}

export const findBaseline = () => (view.base === '' ? undefined : findEntry(view.base));

/** Makes the URL name the very profiles that are on screen, so that it never opens others. */
export function pinView() {
  if (view.view === '') amendView({id: findEntry(view.id)?.address ?? view.id});
  amendView({base: findBaseline()?.address ?? view.base});
}

/** @param {string} id is opened, unless it is on screen already */
export function lookAt(id) {
  const address = findEntry(id)?.address ?? id;
  if (address !== view.id || view.view !== '') openView({id: address});
}

/** @param {Report} report */
export const hasStacks = (report) => report.mode !== 'D' && report.samples > 0;

/** Asks the server what it keeps. */
export async function listProfiles() {
  const [report, reports] = await Promise.all([getReport(), getList()]);
  const [former, newest] = [kept, findEntry('')];
  const recording = latest?.running ? newest : undefined;
  latest = report;
  // The two answers may be a moment apart, and the latest profile must be in the list.
  const others = reports.filter((other) => other.id !== report.id || isNamed(other));
  kept = [...others, ...report.id === 0 ? [] : [report]].sort((a, b) => a.id - b.id).map(entryOf);
  for (const entry of kept) {
    const before = former.find(({key}) => key === entry.key);
    if (before?.address === entry.address) Object.assign(entry, {profile: before.profile, state: before.state});
    else if (report.workers && before?.report.running && entry.report.running) moved.set(before.address, entry.address);
  }
  if (recording && !findEntry(recording.address)) lost = recording.address;
  // Whoever watches the newest profile gets the next one too, unless they are studying a part of it.
  const isWatched = view.id === newest?.address && !(view.range || view.base || view.zoom || view.labels);
  if (isWatched && findEntry(view.id)) lookAt('');
}

/**
 * Gives the entry a recent enough profile.
 *
 * @param {Entry} entry
 */
async function fetchProfile(entry) {
  const {report, profile: known} = entry;
  const began = performance.now();
  const state = [report.samples, report.running].join();
  // Live memory changes without new samples.
  const isSame = entry.state === state && !(report.view && report.running);
  if (known && (isSame || (report.running && began < restUntil))) return;
  const profile = await getProfile(report);
  Object.assign(entry, {profile, state});
  // The first answer is slow only because the host reads its symbols.
  const rest = known ? (performance.now() - began) * REST_PER_WORK : 0;
  const seconds = report.origin === 'history' ? profile.report.duration : 0;
  restUntil = began + Math.max(rest, seconds * HISTORY_REST_MS_PER_SECOND);
}

/** Fetches the view's profiles if they have changed. Others are forgotten, as each may be large. */
export async function loadProfiles() {
  await loadMoment();
  if (canRecord() && [view.id, view.base].includes('native')) await loadNative(findEntry('heap'), REST_PER_WORK);
  const wanted = [findEntry(view.id), findBaseline()];
  for (const entry of kept) {
    if (!wanted.includes(entry)) entry.profile = undefined;
    else if (hasStacks(entry.report)) await fetchProfile(entry);
  }
}

/**
 * @param {File} file
 * @returns {Promise<string>} its key
 */
export async function openFile(file) {
  if (isSavedPage) throw new Error('a saved page has no readers. Drop the file on the page of a running server.');
  if (file.size > FILE_MIB_MAX * 2 ** 20) throw new Error(`it is larger than ${FILE_MIB_MAX} MiB`);
  const profile = await uploadFile(file);
  const key = `file${files.length + 1}`;
  const address = addressOf(key, [file.name, file.size, profile.report.samples]);
  files.push({key, address, label: file.name, report: profile.report, profile});
  return key;
}
