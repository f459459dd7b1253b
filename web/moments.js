// The profile that the server makes when asked, and does not list: the parked tasks, or one slow request.

import {getProfile, withDownloads} from './api.js';
import {view} from './view.js';

/** @typedef {import('./profile.js').Report} Report */

/** @type {{key: string, entry?: import('./library.js').Entry} | undefined} without an entry, it is gone */
let fetched;

/** @param {string} id */
const isMoment = (id) => /^(parked|request-\d+)$/.test(id);

export const listMoments = () => (fetched?.entry ? [fetched.entry] : []);

export const isOnItsWay = () => isMoment(view.id) && fetched?.key !== view.id;

/** Has the next poll ask again. */
export function forgetMoment() {
  fetched = undefined;
}

/** Counting thousands of tasks costs the host, so only a request that still runs is fetched at each poll. */
export async function loadMoment() {
  const key = view.id;
  if (!isMoment(key) || (fetched?.key === key && !fetched.entry?.report.running)) return;
  const request = Number(key.split('-')[1]) || undefined;
  const source = /** @type {Report} */ ({origin: request ? 'requests' : 'parked', request});
  const profile = await getProfile(source).catch((error) => {
    if (!request || !/no (slow request|worker)|not running/.test(error.message)) throw error;
  });
  if (!profile) {
    fetched = {key};
    return;
  }
  const report = withDownloads(Object.assign(profile.report, source));
  fetched = {key, entry: {key, address: key, label: request ? `Request ${request}` : 'Parked', report, profile}};
}
