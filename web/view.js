// What the user has chosen to see. It lives in the URL's fragment, so Back, reload and links work.

/** How graphs are drawn. These choices stay when another profile or view opens. */
const STYLE = {
  order: '',
  shape: '',
  hideNative: '',
  /** Every frame, in place of the application's. */
  native: '',
};

/** The choices that belong to what is open. */
const SUBJECT = {
  /** A row of navigation.js; by default, the one that shows the profile `id`. */
  view: '',
  /** A profile, as findEntry() of library.js takes it. */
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
  /** Of the sampled Lua heap: `live` or `allocated`. */
  measure: '',
  search: '',
  selected: '',
  sort: '',
};

/** @typedef {typeof SUBJECT & typeof STYLE} View every choice is text, and an empty one is the default */

const changes = new EventTarget();

/** @returns {View} */
function readUrl() {
  const given = new URLSearchParams(location.hash.slice(1));
  const defaults = {...SUBJECT, ...STYLE};
  return {...defaults, ...Object.fromEntries(Object.keys(defaults).map((key) => [key, given.get(key) ?? '']))};
}

export const view = readUrl();

/**
 * @param {Partial<View>} change
 * @param {'pushState' | 'replaceState'} method
 * @returns {boolean} whether anything is different
 */
function writeUrl(change, method) {
  const before = JSON.stringify(view);
  if (JSON.stringify(Object.assign(view, change)) === before) return false;
  try {
    history[method](null, '', `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value !== ''))}`);
  } catch {
    // Browsers limit the rate of these calls, which a held key can pass. The next one catches up.
  }
  return true;
}

/** Has the page drawn again, from the view and from what the server last said. */
export const redraw = () => changes.dispatchEvent(new Event('redraw'));

/** @param {() => void} listener */
export const onRedraw = (listener) => changes.addEventListener('redraw', listener);

/**
 * @param {Partial<View>} change
 * @param {{replace?: boolean}} [options] `replace` leaves no step for the Back button
 */
export function setView(change, {replace = false} = {}) {
  if (writeUrl(change, replace ? 'replaceState' : 'pushState')) redraw();
}

/** @param {Partial<View>} subject is shown whole, without what was chosen of the former one */
export const openView = (subject) => setView({...SUBJECT, ...subject});

/** @param {Partial<View>} change says more exactly what is on screen, so nothing is drawn */
export const amendView = (change) => writeUrl(change, 'replaceState');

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

/** The chosen labels in words, as in "POST /order and worker 4211". */
export const describeLabels = () => wantedLabels().map((label) => {
  const [, key, value] = /^([^:]*):?(.*)$/s.exec(label) ?? [];
  if (value === '') return `no ${key}`;
  return /^\d+$/.test(value) ? `${key} ${value}` : value;
}).join(' and ');

addEventListener('popstate', () => {
  Object.assign(view, readUrl());
  redraw();
});
