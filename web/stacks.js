// The stacks that the page analyses: a range of a profile and of its baseline, less the hidden frames.

import {functionKind, functionName, knowsTime} from './profile.js';
import {formatSamples, formatShare, formatTime} from './text.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {import('./profile.js').Kind} Kind */
/** @typedef {{profile: Profile, range: import('./view.js').Span | null}} Part */
/** @typedef {{hideNative: boolean, showStartUp: boolean}} Filter */

/**
 * Stack 0 is the root, and a caller has a lower id than its callees. The two profiles share
 * functions by name, but no stack. Weights count sampling intervals.
 */
export class Stacks {
  /** By function. */
  names = ['all'];
  /** @type {Kind[]} */
  kinds = ['other'];
  files = [''];
  /** @type {Map<string, number>} */
  functionByName = new Map();
  count = 1;

  /**
   * @param {Part} part
   * @param {Part | null} baseline
   * @param {Filter} filter
   */
  constructor(part, baseline, filter) {
    // Each profile may add a stack of its own making, in place of its padding row.
    const size = 1 + part.profile.stacks.caller.length + (baseline?.profile.stacks.caller.length ?? 0);
    this.profile = part.profile;
    this.hasBaseline = baseline !== null;
    this.caller = new Uint32Array(size);
    this.function = new Uint32Array(size);
    /** The frame in the stack's own profile. */
    this.frame = new Uint32Array(size);
    this.firstCallee = new Uint32Array(size);
    this.nextSibling = new Uint32Array(size);
    this.self = new Float64Array(size);
    this.selfCompiled = new Float64Array(size);
    this.baseSelf = new Float64Array(size);
    this.#add(part, filter, this.self, this.selfCompiled);
    if (baseline) this.#add(baseline, filter, this.baseSelf, null);
    this.total = this.#accumulate(this.self);
    this.compiled = this.#accumulate(this.selfCompiled);
    this.baseTotal = this.#accumulate(this.baseSelf);
  }

  /**
   * How a share of the whole differs from the baseline's, so that lengths and rates do not matter.
   *
   * @param {number} weight
   * @param {number} baseWeight
   */
  change(weight, baseWeight) {
    return weight / this.total[0] - baseWeight / this.baseTotal[0];
  }

  /** @param {number} weight */
  formatWeight(weight) {
    const {report} = this.profile;
    return knowsTime(report) ? formatTime(weight * report.interval) : formatSamples(weight);
  }

  /**
   * @param {number} total
   * @param {number} self
   */
  formatAmounts(total, self) {
    /** @param {number} weight */
    const amount = (weight) => `${formatShare(weight, this.total[0])} (${this.formatWeight(weight)})`;
    return `Total ${amount(total)} · self ${amount(self)}`;
  }

  /** @param {number} stack */
  line(stack) {
    return this.profile.frames.line[this.frame[stack]];
  }

  /**
   * @param {string} name
   * @param {Kind} kind
   * @param {string} file
   */
  #intern(name, kind, file) {
    let id = this.functionByName.get(name);
    if (id === undefined) {
      id = this.names.push(name) - 1;
      this.kinds.push(kind);
      this.files.push(file);
      this.functionByName.set(name, id);
    }
    return id;
  }

  /**
   * @param {number} caller
   * @param {number} callee a function
   * @param {number} frame
   */
  #push(caller, callee, frame) {
    const stack = this.count++;
    this.caller[stack] = caller;
    this.function[stack] = callee;
    this.frame[stack] = frame;
    this.nextSibling[stack] = this.firstCallee[caller];
    this.firstCallee[caller] = stack;
    return stack;
  }

  /**
   * @param {Part} part
   * @param {Filter} filter
   * @param {Float64Array} self
   * @param {Float64Array | null} selfCompiled
   */
  #add({profile, range}, {hideNative, showStartUp}, self, selfCompiled) {
    const {strings, functions, frames, stacks, samples} = profile;
    const ids = functions.name.map((_, id) => id &&
      this.#intern(functionName(profile, id), functionKind(profile, id), strings[functions.file[id]]));
    const dropsStartUp = !showStartUp && profile.report.mode === 'C' && this.kinds.includes('lua');
    const nativeRoot = hideNative || dropsStartUp ? this.#push(0, this.#intern('[no Lua caller]', 'other', ''), 0) : 0;
    const size = stacks.caller.length;
    const shown = new Uint32Array(size).fill(nativeRoot);
    const hasLua = new Uint8Array(size);
    const isCompiled = new Uint8Array(size);
    for (let stack = 1; stack < size; stack++) {
      const caller = stacks.caller[stack];
      const frame = stacks.frame[stack];
      const callee = ids[frames.function[frame]];
      const kind = this.kinds[callee];
      hasLua[stack] = hasLua[caller] | Number(kind !== 'native');
      isCompiled[stack] = kind === 'native' ? isCompiled[caller] : Number(kind === 'compiled');
      const leavesStartUp = hasLua[stack] > hasLua[caller] && nativeRoot !== 0;
      const parent = leavesStartUp ? 0 : shown[caller];
      // Compiled code is the function's own time, not a callee's.
      const isFolded = (kind === 'compiled' && this.kinds[this.function[parent]] === 'lua') ||
        (kind === 'native' && hideNative);
      shown[stack] = isFolded ? parent : this.#push(parent, callee, frame);
    }
    const [from, to] = range ?? [0, Infinity];
    for (let sample = 1; sample < samples.stack.length; sample++) {
      if (samples.time_ms[sample] < from || samples.time_ms[sample] >= to) continue;
      const stack = samples.stack[sample];
      self[shown[stack]] += samples.count[sample];
      if (selfCompiled && isCompiled[stack]) selfCompiled[shown[stack]] += samples.count[sample];
    }
  }

  /** @param {Float64Array} self */
  #accumulate(self) {
    const total = self.slice();
    for (let stack = this.count - 1; stack > 0; stack--) total[this.caller[stack]] += total[stack];
    return total;
  }
}
