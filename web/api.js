// Calls to the module's HTTP routes. URLs are relative, so a proxy's prefix works.

/** The server gave no answer, as opposed to a refusal. */
export class Unreachable extends Error {}

const TIMEOUT_MS = 30000;

/**
 * @param {string} route
 * @param {Record<string, string | number>} options
 */
export function routeUrl(route, options) {
  const query = new URLSearchParams(Object.entries(options).map(([key, value]) => [key, `${value}`]));
  return `profile/${route}?${query}`;
}

/**
 * @param {'GET' | 'POST'} method
 * @param {string} route
 * @param {Record<string, string | number>} [options]
 * @returns {Promise<any>} the JSON answer
 */
async function call(method, route, options = {}) {
  // fetch() refuses a URL that inherits `user:token@` from the page's address.
  const url = new URL(routeUrl(route, options), location.origin + location.pathname);
  let response, text;
  try {
    response = await fetch(url, {method, cache: 'no-store', signal: AbortSignal.timeout(TIMEOUT_MS)});
    text = await response.text();
  } catch (cause) {
    throw new Unreachable('The server does not answer', {cause});
  }
  let answer;
  try {
    answer = JSON.parse(text);
  } catch {
    throw new Error(`profile/${route} answered with status ${response.status} and no JSON`);
  }
  if (!response.ok) throw new Error(answer?.error ?? `status ${response.status}`);
  return answer;
}

/** @returns {Promise<import('./profile.js').Report>} */
export const getReport = () => call('GET', 'report');

/**
 * @param {number} id
 * @returns {Promise<import('./profile.js').Profile>}
 */
export const getProfile = (id) => call('GET', 'data', {id});

/** @param {{mode: string, interval: string}} options */
export const start = (options) => call('POST', 'start', options);

export const stop = () => call('POST', 'stop');
