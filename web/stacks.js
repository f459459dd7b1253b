// The stacks that the page analyses: a range of a profile and of its baseline, less the hidden frames.

import {STATES, functionKind, functionName, knowsTime, matchLabels, timeOrigin, weightsOf} from './profile.js';
import {formatBytes, formatForeign, formatSamples, formatShare, formatTime} from './text.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {import('./profile.js').Kind} Kind */
/** @typedef {{profile: Profile, range: import('./view.js').Span | null}} Part */

/**
 * @typedef {object} Filter
 * @property {boolean} hideNative
 * @property {boolean} showStartUp
 * @property {string[]} labels each `key:value`
 * @property {boolean} isGrouped each outermost frame stands for a value of a label
 * @property {string} measure of memory
 */

const TRACE = STATES.indexOf('TRACE');

/**
 * Stack 0 is the root, and a caller has a lower id than its callees. The two profiles share
 * functions by name, but no stack. Weights count sampling intervals, or bytes.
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
    // Each outermost stack, and the root, may get a callee of our making.
    const size = [part, baseline].reduce((sum, each) => {
      const callers = each?.profile.stacks.caller ?? [];
      return sum + callers.length + callers.filter((caller) => caller === 0).length;
    }, 1);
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
    if (report.type) return formatForeign(weight, report);
    if (report.view) return formatBytes(weight);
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
  #add({profile, range}, filter, self, selfCompiled) {
    const {shown, isCompiled} = this.#addStacks(profile, filter);
    const {samples, memory} = profile;
    const [from, to] = (range ?? [0, Infinity]).map((time) => time - timeOrigin(profile));
    const weights = weightsOf(profile, filter.measure);
    const isWanted = matchLabels(profile, filter.labels);
    for (let sample = 1; sample < samples.stack.length; sample++) {
      const time = samples.time_ms[sample];
      if (time < from || time >= to || !isWanted[samples.labels[sample]]) continue;
      const stack = samples.stack[sample];
      self[shown[stack]] += weights[sample];
      // A stack that allocates has no frame for the state.
      if (selfCompiled && (memory ? samples.state[sample] === TRACE : isCompiled[stack])) {
        selfCompiled[shown[stack]] += weights[sample];
      }
    }
  }

  /**
   * @param {Profile} profile
   * @param {Filter} filter
   * @returns by the profile's stack, the one that shows it and whether it is in compiled code
   */
  #addStacks(profile, {hideNative, showStartUp, isGrouped}) {
    const {strings, functions, frames, stacks} = profile;
    const ids = functions.name.map((_, id) => id &&
      this.#intern(functionName(profile, id), functionKind(profile, id), strings[functions.file[id]]));
    const movesLua = hideNative || (!showStartUp && profile.report.mode === 'C' && this.kinds.includes('lua'));
    /** @param {number} root */
    const nativeRoot = (root) => (movesLua ? this.#push(root, this.#intern('[no Lua caller]', 'other', ''), 0) : root);
    const size = stacks.caller.length;
    const [shown, roots] = [new Uint32Array(size), new Uint32Array(size)];
    const [hasLua, isCompiled] = [new Uint8Array(size), new Uint8Array(size)];
    shown[0] = nativeRoot(0);
    for (let stack = 1; stack < size; stack++) {
      const caller = stacks.caller[stack];
      const frame = stacks.frame[stack];
      const callee = ids[frames.function[frame]];
      const kind = this.kinds[callee];
      if (isGrouped && caller === 0) {
        shown[stack] = nativeRoot(roots[stack] = this.#push(0, callee, frame));
        continue;
      }
      roots[stack] = roots[caller];
      hasLua[stack] = hasLua[caller] | Number(kind !== 'native' && kind !== 'blocked');
      isCompiled[stack] = kind === 'native' ? isCompiled[caller] : Number(kind === 'compiled');
      const parent = movesLua && hasLua[stack] > hasLua[caller] ? roots[stack] : shown[caller];
      // Compiled code is the function's own time, not a callee's.
      const isFolded = (kind === 'compiled' && this.kinds[this.function[parent]] === 'lua') ||
        (kind === 'native' && hideNative);
      shown[stack] = isFolded ? parent : this.#push(parent, callee, frame);
    }
    return {shown, isCompiled};
  }

  /** @param {Float64Array} self */
  #accumulate(self) {
    const total = self.slice();
    for (let stack = this.count - 1; stack > 0; stack--) total[this.caller[stack]] += total[stack];
    return total;
  }
}
