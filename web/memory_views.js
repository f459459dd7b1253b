// The views of memory that the server does not list: snapshots of who holds the Lua heap, and the blocks of malloc.

import {getProfile, withDownloads} from './api.js';
import {messageOf} from './text.js';

/** @typedef {import('./library.js').Entry} Entry */
/** @typedef {import('./profile.js').Report} Report */

/** @type {Entry[]} */
const snapshots = [];

/** @type {{state?: string, entry?: Entry, refusal?: string, restUntil?: number}} */
let native = {};

/** Oldest first. */
export const listMemoryViews = () => [...snapshots, ...native.entry ? [native.entry] : []];

/** @param {string} id an address or a key */
export const memoryViewOf = (id) => /^(heap|native|retained)\b/.exec(id)?.[1];

/** Why the server has no native view, in its own words. */
export const nativeRefusal = () => native.refusal;

/**
 * @param {string} key
 * @param {string} label
 * @param {Partial<Report>} source
 * @returns {Promise<Entry>}
 */
async function fetchView(key, label, source) {
  const profile = await getProfile(/** @type {Report} */ (Object.assign(source, {origin: 'heap'})));
  return {key, address: key, label, profile, report: withDownloads(Object.assign(profile.report, source))};
}

/**
 * It forks the host, so only a click may lead here.
 *
 * @param {string} [maxPause] in place of the server's limit
 */
export async function takeSnapshot(maxPause) {
  const number = snapshots.length + 1;
  const entry = await fetchView(`retained-${number}`, `Snapshot ${number}`, {view: 'retained', max_pause: maxPause});
  entry.address += `~${Date.now().toString(36)}`;
  snapshots.push(entry);
  return entry;
}

/** @returns {string} the address of a copy of the native view, which stays as it is now */
export function keepNative() {
  if (!native.entry) return '';
  const key = `native-${snapshots.length + 1}`;
  const report = {...native.entry.report, running: false, downloads: undefined};
  snapshots.push({...native.entry, key, address: key, label: `Native at ${new Date().toLocaleTimeString()}`, report});
  return key;
}

/**
 * @param {Entry | undefined} heap with which the native view starts and stops
 * @param {number} restPerWork
 */
export async function loadNative(heap, restPerWork) {
  const began = performance.now();
  const state = heap && `${heap.address} ${heap.report.running}`;
  if (state === native.state && !(heap?.report.running && began > (native.restUntil ?? Infinity))) return;
  try {
    const entry = heap && await fetchView('native', 'Native memory', {view: 'native'});
    native = {state, entry, restUntil: began + (native.entry ? (performance.now() - began) * restPerWork : 0)};
  } catch (error) {
    const refusal = messageOf(error);
    if (!refusal.includes('native')) throw error;
    native = {state, refusal};
  }
}
