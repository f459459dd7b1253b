// The stacks that the page analyses: a range of a profile and of its baseline, less the hidden frames.

import {chanceTest, countSamples, growthTest, matchFunctions} from './matching.js';
import {DISPLAY, NO_LUA_CALLER, comparesBytes, functionKind, functionName, isRetained} from './profile.js';
import {knowsTime, selectSamples, weightsOf} from './profile.js';
import {STATES} from './states.js';
import {formatBytes, formatChange, formatForeign, formatSamples, formatShare, formatTime} from './text.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {import('./profile.js').Kind} Kind */
/** @typedef {{profile: Profile, range: import('./view.js').Span | null}} Part */

/**
 * @typedef {object} Filter
 * @property {boolean} hideNative
 * @property {boolean} showsAll every frame, in place of the application's
 * @property {string[]} labels each `key:value`
 * @property {boolean} isGrouped each outermost frame stands for a value of a label
 * @property {string} measure of memory
 */

const TRACE = STATES.indexOf('TRACE');

/**
 * Stack 0 is the root, and a caller has a lower id than its callees. The two profiles share
 * the functions that match, but no stack. Weights count sampling intervals, or bytes.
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
    // The root, and each group, may get a callee of our making.
    const size = [part, baseline].reduce((sum, each) => {
      const callers = each?.profile.stacks.caller ?? [];
      return sum + callers.length + (filter.isGrouped ? callers.filter((caller) => caller === 0).length : 1);
    }, 1);
    this.profile = part.profile;
    this.comparesBytes = comparesBytes(part.profile.report);
    this.isRetained = isRetained(part.profile.report);
    this.caller = new Uint32Array(size);
    this.function = new Uint32Array(size);
    /** The frame in the stack's own profile. */
    this.frame = new Uint32Array(size);
    this.firstCallee = new Uint32Array(size);
    this.nextSibling = new Uint32Array(size);
    this.self = new Float64Array(size);
    this.selfCompiled = new Float64Array(size);
    this.baseSelf = new Float64Array(size);
    const ids = this.#addFunctions(part.profile);
    this.#add(part, ids, filter, this.self, this.selfCompiled);
    if (baseline) {
      const baseIds = baseline.profile === part.profile ? ids : this.#addBaseFunctions(baseline.profile, ids);
      this.#add(baseline, baseIds, filter, this.baseSelf, null);
    }
    this.total = this.#accumulate(this.self);
    this.compiled = this.#accumulate(this.selfCompiled);
    this.baseTotal = baseline ? this.#accumulate(this.baseSelf) : this.baseSelf;
    this.hasBaseline = this.baseTotal[0] > 0;
    /** Whether a weight of the baseline and one of the profile differ beyond chance. */
    this.isRealChange = baseline && this.hasBaseline ? this.#testChance(baseline.profile) : () => false;
    /** Folded text that has no `[compiled]` may just not tell. */
    this.knowsCompiled = !this.isRetained &&
      (part.profile.report.origin !== 'file' || part.profile.samples.state.includes(TRACE));
  }

  /**
   * How a share of the whole differs from the baseline's, so that lengths and rates do not matter.
   * Where bytes are compared, their growth as a share of the larger whole.
   *
   * @param {number} weight
   * @param {number} baseWeight
   */
  change(weight, baseWeight) {
    if (this.comparesBytes) return (weight - baseWeight) / Math.max(this.total[0], this.baseTotal[0]);
    return weight / this.total[0] - baseWeight / this.baseTotal[0];
  }

  /**
   * @param {number} weight
   * @param {number} baseWeight
   */
  formatChange(weight, baseWeight) {
    if (!this.comparesBytes) return formatChange(this.change(weight, baseWeight));
    return ['−', '', '+'][Math.sign(weight - baseWeight) + 1] + formatBytes(Math.abs(weight - baseWeight));
  }

  /**
   * @param {number} weight
   * @param {number} whole
   */
  formatPart(weight, whole) {
    return this.comparesBytes ? formatBytes(weight) : formatShare(weight, whole);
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

  /** @param {Float64Array} weights by stack */
  byFunction(weights) {
    const {count, function: functionOf} = this;
    const sums = new Float64Array(this.names.length);
    for (let stack = 1; stack < count; stack++) sums[functionOf[stack]] += weights[stack];
    return sums;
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
   * @param {Profile} profile
   * @returns {number[]} by its functions, ours
   */
  #addFunctions(profile) {
    const {strings, functions} = profile;
    return functions.name.map((_, id) => id &&
      this.#intern(functionName(profile, id), functionKind(profile, id), strings[functions.file[id]]));
  }

  /**
   * @param {Profile} base
   * @param {number[]} ids of the profile's functions
   */
  #addBaseFunctions(base, ids) {
    const shown = new Set(this.names);
    return Array.from(matchFunctions(base, this.profile), (match, id) => {
      if (id === 0 || match !== 0) return ids[match];
      const [name, kind] = [functionName(base, id), functionKind(base, id)];
      const isTaken = kind === 'lua' && shown.has(name);
      return this.#intern(isTaken ? `former ${name}` : name, kind, base.strings[base.functions.file[id]]);
    });
  }

  /** @param {Profile} base */
  #testChance(base) {
    const [before, after] = [this.byFunction(this.baseSelf), this.byFunction(this.self)];
    if (this.comparesBytes) return growthTest(before, after, base.report, this.profile.report);
    /** @type {(profile: Profile, weight: number) => {weight: number, samples: number}} */
    const whole = (profile, weight) => ({weight, samples: countSamples(profile, weight)});
    return chanceTest(before, after, whole(base, this.baseTotal[0]), whole(this.profile, this.total[0]));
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
   * @param {number[]} ids of its functions
   * @param {Filter} filter
   * @param {Float64Array} self
   * @param {Float64Array | null} selfCompiled
   */
  #add({profile, range}, ids, filter, self, selfCompiled) {
    const shown = this.#addStacks(profile, ids, filter);
    const {samples} = profile;
    const weights = weightsOf(profile, filter.measure);
    const isWanted = selectSamples(profile, range, filter.labels);
    for (let sample = 1; sample < samples.stack.length; sample++) {
      if (!isWanted(sample)) continue;
      const stack = shown[samples.stack[sample]];
      self[stack] += weights[sample];
      if (selfCompiled && samples.state[sample] === TRACE) selfCompiled[stack] += weights[sample];
    }
  }

  /**
   * @param {Profile} profile
   * @param {number[]} ids of its functions
   * @param {Filter} filter
   * @returns {Uint32Array} by the profile's stack, the one that shows it
   */
  #addStacks(profile, ids, {hideNative, showsAll, isGrouped}) {
    const {frames, stacks, report} = profile;
    // An innermost frame alone has no caller to count for.
    const keepsAll = this.isRetained ||
      (!hideNative && (showsAll || (report.mode === 'L' && report.origin !== 'file')));
    /** @param {number} root */
    const nativeRoot = (root) => (keepsAll ? root : this.#push(root, this.#intern(NO_LUA_CALLER, 'other', ''), 0));
    const size = stacks.caller.length;
    const [shown, roots] = [new Uint32Array(size), new Uint32Array(size)];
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
      const display = keepsAll ? DISPLAY.kept : stacks.display[stack];
      // Compiled code is the function's own time, not a callee's.
      const isFolded = display === DISPLAY.folded || (kind === 'native' && hideNative && !keepsAll) ||
        (kind === 'compiled' && this.kinds[this.function[shown[caller]]] === 'lua');
      if (isFolded) shown[stack] = shown[caller];
      else shown[stack] = this.#push(display === DISPLAY.outermost ? roots[stack] : shown[caller], callee, frame);
    }
    return shown;
  }

  /** @param {Float64Array} self */
  #accumulate(self) {
    const total = self.slice();
    const {count, caller} = this;
    for (let stack = count - 1; stack > 0; stack--) total[caller[stack]] += total[stack];
    return total;
  }
}
