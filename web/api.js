// Calls to the module's HTTP routes. URLs are relative, so a proxy's prefix works.

import {comparesBytes, isRetained} from './profile.js';

/** @typedef {import('./profile.js').Report} Report */
/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {Record<string, string | number>} Options */

/** The server gave no answer, as opposed to a refusal. */
export class Unreachable extends Error {}

/** The token is missing or wrong. */
export class Unauthorized extends Error {}

/** The route is fine, but not in the server's present state. */
class Conflict extends Error {}

/** @type {Record<number, typeof Unauthorized>} */
const REFUSALS = {401: Unauthorized, 409: Conflict};

const FORMATS = ['pprof', 'folded', 'speedscope', 'html', 'svg'];

const TIMEOUT_MS = 30000;
/** A file may take long to cross a tunnel. */
const NO_TIMEOUT = {signal: null};
const TOKEN_KEY = `ljprof token for ${location.pathname}`;

/** @type {Promise<boolean> | undefined} */
let probe;

/**
 * @param {string} route
 * @param {Options} [options]
 */
export function routeUrl(route, options = {}) {
  const query = new URLSearchParams(Object.entries(options).map(([key, value]) => [key, `${value}`]));
  // fetch() refuses a URL that inherits `user:token@` from the page's address.
  return new URL(`profile/${route}?${query}`, location.origin + location.pathname).href;
}

/** @param {string} token kept until the tab closes */
export const setToken = (token) => sessionStorage.setItem(TOKEN_KEY, token);

export const getToken = () => sessionStorage.getItem(TOKEN_KEY);

/**
 * A request with credentials gets the browser's password dialog in place of our prompt. So they are
 * left out when ljprof itself asks for a token, and sent otherwise, for a proxy's login.
 *
 * @returns {Promise<RequestCredentials>}
 */
async function chooseCredentials() {
  if (getToken()) return 'omit';
  probe ??= fetch(routeUrl('report'), {credentials: 'omit', signal: AbortSignal.timeout(TIMEOUT_MS)})
    .then(({headers}) => /realm="ljprof"/.test(headers.get('WWW-Authenticate') ?? ''), () => false);
  return await probe ? 'omit' : 'same-origin';
}

/** @param {ArrayBuffer} body */
const decode = (body) => new TextDecoder().decode(body);

/**
 * @param {ArrayBuffer} body of a refusal
 * @returns {string | undefined} none if it is not ours, such as a proxy's
 */
function messageIn(body) {
  try {
    return JSON.parse(decode(body)).error;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} url
 * @param {RequestInit} [init]
 */
async function request(url, init) {
  const token = getToken();
  const credentials = await chooseCredentials();
  // A header is bytes, each written as one character.
  const bearer = token && String.fromCharCode(...new TextEncoder().encode(`Bearer ${token}`));
  let response, body;
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    response = await fetch(url, {signal, ...init, credentials, headers: bearer ? {Authorization: bearer} : {}});
    body = await response.arrayBuffer();
  } catch (cause) {
    throw new Unreachable('The server does not answer', {cause});
  }
  if (response.ok) return {body, headers: response.headers};
  const message = messageIn(body);
  throw new (REFUSALS[response.status] ?? Error)(message ?? `status ${response.status}`);
}

/**
 * @param {string} route
 * @param {Options} [options]
 * @param {RequestInit} [init]
 */
const getText = async (route, options, init) => decode((await request(routeUrl(route, options), init)).body);

/** @type {(...call: Parameters<typeof getText>) => Promise<any>} */
const getJson = async (...call) => JSON.parse(await getText(...call));

/** @returns {Promise<Report>} */
export const getReport = () => getJson('report');

/** @returns {Promise<Report[]>} */
export const getList = () => getJson('list');

/**
 * @typedef {object} SlowRequest
 * @property {number} id
 * @property {string} started
 * @property {number} duration seconds
 * @property {boolean} running
 * @property {Record<string, string>} labels
 */

/** @returns {Promise<SlowRequest[]>} */
export const getRequests = () => getJson('requests');

/** These go by their names, since each worker of a group has an id for them. */
export const isNamed = (/** @type {Report} */ {origin}) => ['history', 'heap', 'requests', 'parked'].includes(origin);

/** A slow request's id begins with the pid of its worker. */
const REQUESTS_PER_WORKER = 1e6;

/**
 * @param {Report} report
 * @param {string} format
 */
export function profileUrl(report, format) {
  const {origin, request, evidence, view = '', max_pause: pause} = report;
  if (evidence) return routeUrl('diagnosis/download', {format, ...evidence});
  if (origin === 'heap' && comparesBytes(report)) {
    return routeUrl('heap', {format, view, ...pause && {max_pause: pause}});
  }
  if (origin === 'requests') {
    const one = request ? {request, worker: Math.floor(request / REQUESTS_PER_WORKER)} : undefined;
    return routeUrl('requests/download', {format, ...one});
  }
  const id = new URLSearchParams(report.downloads?.pprof.split('?')[1]).get('id') ?? report.id;
  return isNamed(report) ? routeUrl(report.origin, {format}) : routeUrl('download', {format, id});
}

/** @type {(report: Report) => Report} for a profile that the server does not list */
export const withDownloads = (report) =>
  Object.assign(report, {downloads: Object.fromEntries(FORMATS.map((name) => [name, '']))});

/** @type {(report: Report) => Promise<Profile>} the server gives a snapshot a deadline of its own */
export const getProfile = async (report) =>
  JSON.parse(decode((await request(profileUrl(report, 'data'), isRetained(report) ? NO_TIMEOUT : {})).body));

/** @type {(file: File) => Promise<Profile>} */
export const uploadFile = (file) => getJson('open', {}, {method: 'POST', body: file, ...NO_TIMEOUT});

/** @param {string} route gives null before its source's first start */
const getIfStarted = (route) => getJson(route).catch((error) => {
  if (error instanceof Conflict) return null;
  throw error;
});

/** @returns {Promise<import('./profile.js').CompilerReport | null>} */
export const getCompilerReport = () => getIfStarted('jit');

/** @typedef {Record<string, number>} Figures bytes by kind of memory; in the history also `time` and `pid` */

/** @returns {Promise<Figures & {workers?: Figures[], warnings?: string[]}>} */
export const getMemory = () => getJson('memory');

/** @returns {Promise<Figures[] | null>} */
export const getMemoryHistory = () => getIfStarted('memory/history');

/** @type {(options: Options) => Promise<import('./findings.js').Diagnosis>} */
export const getDiagnosis = (options) => getJson('diagnosis', options, {method: 'POST', ...NO_TIMEOUT});

export const getStack = () => getText('stack');

/** @type {(route: string, options?: Options) => Promise<Report>} */
export const act = (route, options) => getJson(route, options, {method: 'POST'});

/**
 * For what a plain link cannot do: send the token, and show a refusal.
 *
 * @param {string} url
 */
export async function download(url) {
  const {body, headers} = await request(url, NO_TIMEOUT);
  const link = document.createElement('a');
  link.href = URL.createObjectURL(new Blob([body]));
  link.download = /filename="(.*)"/.exec(headers.get('Content-Disposition') ?? '')?.[1] ?? '';
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), TIMEOUT_MS);
}
