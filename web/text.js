// Numbers in words, and elements whose content is only ever text.

export const formatCount = new Intl.NumberFormat('en-US').format;

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
  const percent = part === 0 ? 0 : 100 * part / whole;
  return percent > 0 && percent < 0.1 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

/** @param {number} change a difference of two shares */
export function formatChange(change) {
  const points = Math.abs(100 * change).toFixed(1);
  return points === '0.0' ? '0.0' : `${change > 0 ? '+' : '−'}${points}`;
}

/** @param {number} count */
export const formatSamples = (count) => `${formatCount(count)} ${count === 1 ? 'sample' : 'samples'}`;

/** @param {number} bytes */
export function formatBytes(bytes) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${(bytes / 1024 ** power).toFixed(power && 1)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/**
 * Another tool's values, as in "2.0 s of delay".
 *
 * @param {number} count
 * @param {import('./profile.js').Report} report
 */
export function formatForeign(count, {type, unit, interval}) {
  if (interval) return `${formatTime(count * interval)} of ${type}`;
  if (unit === 'bytes') return `${formatBytes(count)} of ${type}`;
  return `${formatCount(count)} ${unit === 'count' ? '' : `${unit} of `}${type}`;
}

/** No profile is this old, so such a time is a date. */
const DATE_MIN = 1e12;

/** @param {number} ms */
export function formatMoment(ms) {
  if (ms < DATE_MIN) return `${ms / 1000} s`;
  return new Date(ms).toLocaleTimeString('en-GB') + `${ms % 1000 / 1000}`.slice(1);
}

/** @param {import('./view.js').Span} range */
export const formatRange = ([from, to]) => `${formatMoment(from).replace(' s', '')}–${formatMoment(to)}`;

/** @param {number} ms */
export function formatTime(ms) {
  if (ms < 1000) return `${Number(ms.toPrecision(3))} ms`;
  if (ms < 120000) return `${(ms / 1000).toFixed(1)} s`;
  return `${(ms / 60000).toFixed(1)} min`;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(string | Node)} children
 */
export function create(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @returns {T}
 */
export function find(selector) {
  const element = document.querySelector(selector);
  if (!element) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * @param {string} name
 * @returns {string} a Lua function's without its directories
 */
export const shortName = (name) => name.replace(/ \(.*\/(?=.*:\d+\)$)/, ' (');

/**
 * A file and a line, in parts that style.css gives up in order: the directories, then the file.
 *
 * @param {string} place
 * @param {string} [opening]
 */
export function createPlace(place, opening = '') {
  const [, directory = '', file = place, line = ''] = /^(.*\/)?(.*)(:\d+\)?)$/.exec(place) ?? [];
  const head = directory ? [create('span', 'muted', opening), create('span', 'muted directory', directory)] : [];
  return [...head, create('span', 'muted file', directory ? file : opening + file), create('span', 'muted', line)];
}

/**
 * A name, with a Lua function's place or an object's holder in a quieter colour.
 *
 * @param {string} name
 */
export function createName(name) {
  const [, bare, place] = /^(.*?) \(((?:.*:\d+|in .*)\))$/.exec(name) ?? [];
  if (!place) return create('code', '', create('span', 'file', name));
  return create('code', '', create('span', 'bare', bare), ...createPlace(place, ' ('));
}

/**
 * Replaces the children. The keyboard's focus moves to the new button with the same value.
 *
 * @param {Element} parent
 * @param {Node[]} children
 */
export function refill(parent, children) {
  const focused = parent.querySelector('button:focus')?.getAttribute('value');
  parent.replaceChildren(...children);
  if (!focused) return;
  Array.from(parent.querySelectorAll('button')).find(({value}) => value === focused)?.focus({preventScroll: true});
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options each a value and a label
 * @param {string} value
 */
export function fillSelect(select, options, value) {
  // New options would close the list while the user is choosing.
  const signature = JSON.stringify(options);
  if (select.dataset.options !== signature) {
    select.dataset.options = signature;
    select.replaceChildren(...options.map(([key, label]) => new Option(label, key)));
  }
  if (select.value !== value) select.value = value;
}

/**
 * The same text again would cost a layout, and end the user's selection.
 *
 * @param {string} selector
 * @param {string} text
 */
export function setText(selector, text) {
  const element = find(selector);
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @param {string} selector
 * @param {string} text none hides the element
 */
export function showText(selector, text = '') {
  setText(selector, text);
  find(selector).hidden = text === '';
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
