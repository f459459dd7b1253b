// The profile that the server makes when asked, and does not list: the parked tasks, one slow request, or the
// evidence of a finding.

import {getProfile, withDownloads} from './api.js';
import {view} from './view.js';

/** @typedef {import('./profile.js').Report} Report */

/** @type {{key: string, entry?: import('./library.js').Entry} | undefined} without an entry, it is gone */
let fetched;

/** @param {string} id */
const isMoment = (id) => /^(parked|request-\d+|evidence-\d+-\w+)$/.test(id);

export const listMoments = () => (fetched?.entry ? [fetched.entry] : []);

export const isOnItsWay = () => isMoment(view.id) && fetched?.key !== view.id;

/** Has the next poll ask again. */
export function forgetMoment() {
  fetched = undefined;
}

/**
 * @param {string} key
 * @returns {{label: string, source: Partial<Report>}}
 */
function describe(key) {
  const [kind, id, part] = key.split('-');
  if (kind === 'evidence') return {label: `Evidence ${id}`, source: {evidence: {id, part}}};
  if (kind === 'request') return {label: `Request ${id}`, source: {origin: 'requests', request: Number(id)}};
  return {label: 'Parked', source: {origin: 'parked'}};
}

/** Counting thousands of tasks costs the host, so only a request that still runs is fetched at each poll. */
export async function loadMoment() {
  const key = view.id;
  if (!isMoment(key) || (fetched?.key === key && !fetched.entry?.report.running)) return;
  const {label, source} = describe(key);
  const profile = await getProfile(/** @type {Report} */ (source)).catch((error) => {
    if (key === 'parked' || !/no (slow request|worker|evidence)|not running/.test(error.message)) throw error;
  });
  if (!profile) {
    fetched = {key};
    return;
  }
  const report = withDownloads(Object.assign(profile.report, source));
  fetched = {key, entry: {key, address: key, label, report, profile}};
}
