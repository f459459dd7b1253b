// What the user has chosen to see. It lives in the URL's fragment, so Back, reload and links work.

/** Every choice is text, and an empty one is the default. */
const DEFAULTS = {
  /** A kept profile or an opened file; by default the latest profile. */
  id: '',
  /** `from-to`, in milliseconds since the profile began, or for the history since 1970. */
  range: '',
  base: '',
  baseRange: '',
  /** The names from the root to the zoomed frame, one a line. */
  zoom: '',
  /** The labels that samples must have, `key:value` a line. */
  labels: '',
  /** The key whose values are listed, and whether they are the graph's first row. */
  key: '',
  group: '',
  /** Of memory: `live` or `allocated`. */
  measure: '',
  search: '',
  selected: '',
  sort: '',
  order: '',
  shape: '',
  hideNative: '',
  startUp: '',
};

/** @typedef {typeof DEFAULTS} View */

const changes = new EventTarget();

/** @returns {View} */
function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  return {...DEFAULTS, ...Object.fromEntries(Object.keys(DEFAULTS).map((key) => [key, given.get(key) ?? '']))};
}

export const view = readUrl();

/**
 * @param {Partial<View>} change
 * @param {{replace?: boolean}} [options] `replace` leaves no step for the Back button
 */
export function setView(change, {replace = false} = {}) {
  const before = JSON.stringify(view);
  if (JSON.stringify(Object.assign(view, change)) === before) return;
  const url = `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== ''))}`;
  changes.dispatchEvent(new Event('change'));
  history[replace ? 'replaceState' : 'pushState'](null, '', url);
}

/** @param {() => void} listener */
export const onViewChange = (listener) => changes.addEventListener('change', listener);

export const wantedLabels = () => view.labels.split('\n').filter(Boolean);

/** @typedef {[from: number, to: number]} Span milliseconds, without the end */

/**
 * @param {string} text
 * @returns {Span | null}
 */
export function parseRange(text) {
  const match = /^(\d+)-(\d+)$/.exec(text);
  return match && [Number(match[1]), Number(match[2])];
}

addEventListener('popstate', () => {
  Object.assign(view, readUrl());
  changes.dispatchEvent(new Event('change'));
});
