// Groups a profile's stacks by a label.

import {DISPLAY, labelValues} from './profile.js';

/** @typedef {import('./profile.js').Profile} Profile */

/** Of `enum function_kind`. */
const MARKER_KIND = 3;

/**
 * The profile with a frame for each value of a label under its stacks, which are copied as needed.
 *
 * @param {Profile} profile
 * @param {string} key
 * @returns {Profile}
 */
export function groupByLabel(profile, key) {
  const [functions, frames] = [structuredClone(profile.functions), structuredClone(profile.frames)];
  const strings = [...profile.strings];
  const stacks = {caller: [0], frame: [0], display: [0]};
  /** @type {(caller: number, frame: number, display?: number) => number} */
  const push = (caller, frame, display = DISPLAY.outermost) =>
    (stacks.frame.push(frame), stacks.display.push(display), stacks.caller.push(caller) - 1);
  /** @type {Map<string, Map<number, number>>} by value, the copy of each stack */
  const groups = new Map();
  /** @param {string} value */
  const addGroup = (value) => {
    functions.file.push(0);
    functions.kind.push(MARKER_KIND);
    frames.line.push(0);
    const name = strings.push(value ? `${key}: ${value}` : `[no ${key}]`) - 1;
    const copies = new Map([[0, push(0, frames.function.push(functions.name.push(name) - 1) - 1)]]);
    groups.set(value, copies);
    return copies;
  };
  /** @type {(copies: Map<number, number>, stack: number) => number} */
  const copy = (copies, stack) => {
    const missing = [];
    for (; !copies.has(stack); stack = profile.stacks.caller[stack]) missing.push(stack);
    return missing.reduceRight((caller, id) => {
      copies.set(id, push(caller, profile.stacks.frame[id], profile.stacks.display[id]));
      return stacks.caller.length - 1;
    }, copies.get(stack) ?? 0);
  };
  const values = labelValues(profile, key);
  const stack = profile.samples.stack.map((id, sample) => {
    const value = values[profile.samples.labels[sample]];
    return sample && copy(groups.get(value) ?? addGroup(value), id);
  });
  return {...profile, strings, functions, frames, stacks, samples: {...profile.samples, stack}};
}
