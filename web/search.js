// What the text in the search box finds.

import {search} from './functions.js';
import {formatShare, shortName} from './text.js';

/** @typedef {import('./stacks.js').Stacks} Stacks */

/**
 * @typedef {object} Finding
 * @property {Uint8Array} matches by function
 * @property {string} summary
 * @property {string} wider where a whole name was found, a search for the other names that hold it
 */

/** Such as `[GC]`. As a regular expression it would match nearly everything. */
const MARKER = /^\[[A-Za-z ]+\]$/;

/** @param {string} text */
const escapeText = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

/**
 * @param {string} source
 * @param {string} flags
 */
function compile(source, flags) {
  try {
    return new RegExp(source, flags);
  } catch {
    return null;
  }
}

/**
 * A whole name finds that function alone, and a part of a name is taken as it is. Only other text is a
 * regular expression.
 *
 * @param {Stacks} stacks
 * @param {string} typed
 * @returns {Finding | undefined}
 */
export function searchText(stacks, typed) {
  const text = typed.trim();
  if (text === '') return undefined;
  const {names} = stacks;
  const flags = text === text.toLowerCase() ? 'i' : '';
  const literal = new RegExp(escapeText(typed), flags);
  /** @type {(name: string) => boolean} the graph leaves out directories */
  const isWhole = (name) => name === text || (name.endsWith(')') && shortName(name) === text);
  const hasWhole = stacks.functionByName.has(text) || (text.endsWith(')') && names.some(isWhole));
  const isLiteral = hasWhole || MARKER.test(text) || names.some((name) => literal.test(name));
  const pattern = (!isLiteral && compile(typed, flags)) || literal;
  const {matches, weight} = search(stacks, hasWhole ? isWhole : (name) => pattern.test(name));
  const hasWider = hasWhole && names.some((name, id) => id > 0 && !matches[id] && literal.test(name));
  const note = !isLiteral && pattern === literal ? ' as plain text' : '';
  return {
    matches,
    summary: `${formatShare(weight, stacks.total[0])} matched${note}`,
    wider: hasWider ? `(?:${escapeText(text)})` : '',
  };
}
