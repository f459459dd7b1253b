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

/** @param {import('./view.js').Span} range */
export const formatRange = ([from, to]) => `${from / 1000}–${to / 1000} s`;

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
 * A name, with a Lua function's place in a quieter colour.
 *
 * @param {string} name
 */
export function createName(name) {
  const [, bare = name, place = ''] = /^(.*?)( \(.*:\d+\))$/.exec(name) ?? [];
  return create('code', '', bare, create('span', 'muted', place));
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
 * @param {string} selector
 * @param {string} text none hides the element
 */
export function showText(selector, text = '') {
  const element = find(selector);
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === '';
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/**
 * Does what the user asked for, and says so if that fails.
 *
 * @param {string} verb
 * @param {() => Promise<unknown>} action
 */
export async function attempt(verb, action) {
  showText('#refusal');
  try {
    await action();
  } catch (error) {
    showText('#refusal', `Cannot ${verb}: ${messageOf(error)}`);
  }
}
