// Which functions of two profiles are the same, and whether a change is more than chance.
// lua/ljprof/cli/matching.lua has the same rules.

import {functionName} from './profile.js';

/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {import('./profile.js').Report & {type?: string, unit?: string}} Measured */

/**
 * @typedef {object} Definition of a Lua function
 * @property {number} id
 * @property {string} name without file, line or fingerprint
 * @property {string} fingerprint tells apart functions on one line, or is empty
 * @property {number} line
 * @property {number} grade grows by one as its share of the profile doubles
 */

/** Namesakes with more possible pairs than this are paired in plain order. */
const PAIRS_MAX = 250000;
/** How often two profiles of the same work may show any change as real. */
const FALSE_ALARM_RATE = 0.005;
/** With fewer samples in both profiles together, no change can be told from chance. */
const SAMPLES_MIN = 10;

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf
 */
function groupItems(items, keyOf) {
  /** @type {Map<string, T[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/**
 * @param {Profile} profile
 * @returns {Map<string, Definition[]>} by file, in the order of their lines
 */
function listDefinitions({strings, functions, frames, stacks, samples}) {
  const totals = new Float64Array(stacks.caller.length);
  for (let sample = 1; sample < samples.stack.length; sample++) totals[samples.stack[sample]] += samples.count[sample];
  const weights = new Float64Array(functions.name.length);
  for (let stack = totals.length - 1; stack > 0; stack--) {
    totals[stacks.caller[stack]] += totals[stack];
    weights[frames.function[stacks.frame[stack]]] += totals[stack];
  }
  const definitions = [];
  for (let id = 1; id < weights.length; id++) {
    if (functions.kind[id] !== 0) continue;
    const [file, line] = [strings[functions.file[id]], functions.first_line[id]];
    const label = strings[functions.name[id]].slice(0, -` (${file}:${line})`.length);
    const fingerprint = /~[0-9a-f]{8}$/.exec(label)?.[0] ?? '';
    // nginx names a block of its configuration after its line: content_by_lua(nginx.conf:42).
    const block = /^(.*_by_lua.*):(\d+)\)$/.exec(file);
    let grade = 1;
    for (let part = 1024 * weights[id]; part > totals[0]; part /= 2) grade++;
    definitions.push({
      id, fingerprint, grade,
      name: label.slice(0, label.length - fingerprint.length),
      file: block ? `${block[1]})` : file,
      line: line + Number(block?.[2] ?? 0),
    });
  }
  return groupItems(definitions.sort((a, b) => a.line - b.line || a.id - b.id), ({file}) => file);
}

/**
 * Pairs equal paths, and then those that alone end in the same names, the longest endings first.
 *
 * @param {string[]} before
 * @param {string[]} after
 * @returns {[string, string][]}
 */
function pairFiles(before, after) {
  const [left, right] = [new Set(before), new Set(after)];
  /** @type {[string, string][]} */
  const pairs = [];
  /** @param {(path: string) => string} keyOf */
  const pairBy = (keyOf) => {
    const candidates = groupItems([...right], keyOf);
    for (const [key, paths] of groupItems([...left], keyOf)) {
      const others = candidates.get(key);
      if (paths.length !== 1 || others?.length !== 1) continue;
      pairs.push([paths[0], others[0]]);
      left.delete(paths[0]);
      right.delete(others[0]);
    }
  };
  pairBy((path) => path);
  for (let depth = 16; depth > 0; depth--) pairBy((path) => path.split('/').slice(-depth).join('/'));
  return pairs;
}

/**
 * Pairs namesakes in their order. A profile lacks those that got no sample, so some may have to be passed
 * over: the best pairs are heavy in both profiles, and have moved as far as another pair of the file.
 *
 * @param {Definition[]} before
 * @param {Definition[]} after
 * @param {Map<number, number>} moves by a number of lines, how many possible pairs are that far apart
 * @param {Uint32Array} matches
 */
function alignNamesakes(before, after, moves, matches) {
  const width = after.length + 1;
  /** The best score for the namesakes from each two positions on. */
  const best = new Uint32Array((before.length + 1) * width);
  /** @type {(i: number, j: number) => number} */
  const paired = (i, j) => best[(i + 1) * width + j + 1] +
    Math.min(before[i].grade, after[j].grade) * ((moves.get(after[j].line - before[i].line) ?? 0) > 1 ? 2 : 1);
  for (let i = before.length - 1; i >= 0; i--) {
    for (let j = after.length - 1; j >= 0; j--) {
      best[i * width + j] = Math.max(paired(i, j), best[(i + 1) * width + j], best[i * width + j + 1]);
    }
  }
  for (let i = 0, j = 0; i < before.length && j < after.length;) {
    if (best[i * width + j] === paired(i, j)) matches[before[i++].id] = after[j++].id;
    else if (best[i * width + j] === best[(i + 1) * width + j]) i++;
    else j++;
  }
}

/**
 * @param {Definition[]} before of one file
 * @param {Definition[]} after
 * @param {Uint32Array} matches
 */
function matchFile(before, after, matches) {
  const taken = new Set();
  /** @param {Definition} each */
  const codeOf = (each) => each.name + each.fingerprint;
  const sameCode = groupItems(after, codeOf);
  for (const [code, [first, second]] of groupItems(before, codeOf)) {
    const others = sameCode.get(code);
    if (!first.fingerprint || second || others?.length !== 1) continue;
    matches[first.id] = others[0].id;
    taken.add(others[0]);
  }
  // Stripped functions have no lines, and so no order.
  /** @param {Definition} each */
  const nameOf = (each) => (each.line === 0 ? codeOf(each) : each.name);
  const namesakes = groupItems(after.filter((each) => !taken.has(each)), nameOf);
  const groups = [];
  const moves = new Map([[0, 1]]);
  for (const [name, olds] of groupItems(before.filter(({id}) => !matches[id]), nameOf)) {
    const news = namesakes.get(name) ?? [];
    if (olds.length * news.length > PAIRS_MAX) {
      olds.forEach(({id}, i) => (matches[id] = news[i]?.id ?? 0));
      continue;
    }
    groups.push([olds, news]);
    for (const old of olds) {
      for (const {line} of news) moves.set(line - old.line, (moves.get(line - old.line) ?? 0) + 1);
    }
  }
  for (const [olds, news] of groups) alignNamesakes(olds, news, moves, matches);
}

/**
 * Lua functions are matched by file and name, whatever their lines and install prefix; the others by name.
 * A Lua function that has no match may still be shown by the same text as another of the profile's.
 *
 * @param {Profile} baseline
 * @param {Profile} profile
 * @returns {Uint32Array} by the baseline's function, the profile's, or 0
 */
export function matchFunctions(baseline, profile) {
  const ids = new Map();
  profile.functions.kind.forEach((kind, id) => {
    if (kind !== 0 && !ids.has(functionName(profile, id))) ids.set(functionName(profile, id), id);
  });
  const matches = Uint32Array.from(baseline.functions.name, (_, id) => ids.get(functionName(baseline, id)) ?? 0);
  const [before, after] = [listDefinitions(baseline), listDefinitions(profile)];
  for (const [old, moved] of pairFiles([...before.keys()], [...after.keys()])) {
    matchFile(before.get(old) ?? [], after.get(moved) ?? [], matches);
  }
  return matches;
}

/**
 * How many independent samples a weight stands for. It takes a pass over the samples.
 *
 * @param {Profile} profile
 * @param {number} weight intervals, bytes, or another tool's values
 */
export function countSamples({report, samples}, weight) {
  const {every, unit} = /** @type {Measured} */ (report);
  if (every) return weight / every;
  const count = unit && unit !== 'count' ? samples.count.length - 1 : report.samples;
  return weight * Math.min(count / samples.count.reduce((sum, each) => sum + each, 0) || 0, 1);
}

/**
 * By an upper bound on both tails of the normal distribution.
 *
 * @param {number} g the square of a deviation, in standard errors
 * @param {number} compared how many functions had the chance
 */
const isRare = (g, compared) =>
  Math.max(compared, 1) * Math.exp(-g / 2) * Math.sqrt(2 / (Math.PI * g)) < FALSE_ALARM_RATE;

/**
 * A G-test with Yates's correction. The more functions are compared, the more it asks of each.
 *
 * @param {ArrayLike<number>} before by function, its weight in the baseline
 * @param {ArrayLike<number>} after
 * @param {{weight: number, samples: number}} baseWhole all of the baseline; countSamples() gives `samples`
 * @param {{weight: number, samples: number}} whole
 * @returns {(before: number, after: number) => boolean} whether two weights differ in share beyond chance
 */
export function chanceTest(before, after, baseWhole, whole) {
  const [baseScale, scale] = [baseWhole.samples / baseWhole.weight, whole.samples / whole.weight];
  let compared = 0;
  for (let id = 0; id < before.length; id++) {
    compared += Number(before[id] * baseScale + after[id] * scale >= SAMPLES_MIN);
  }
  return (baseWeight, weight) => {
    const both = baseWeight * baseScale + weight * scale;
    const share = both / (baseWhole.samples + whole.samples);
    const excess = weight * scale - share * whole.samples;
    if (!(both >= SAMPLES_MIN && Math.abs(excess) > 0.5)) return false;
    const shift = excess - Math.sign(excess) / 2;
    /** @type {(expected: number, more: number) => number} */
    const term = (expected, more) => 2 * (expected + more) * Math.log(1 + more / expected);
    const g = term(share * whole.samples, shift) + term((1 - share) * whole.samples, -shift) +
      term(share * baseWhole.samples, -shift) + term((1 - share) * baseWhole.samples, shift);
    return isRare(g, compared);
  };
}

/**
 * Sampled bytes have a variance of at most their number times the bytes between samples. Retained ones are exact.
 *
 * @param {Float64Array} before by function, its bytes in the baseline
 * @param {Float64Array} after
 * @param {Measured} baseReport
 * @param {Measured} report
 * @returns {(before: number, after: number) => boolean} whether two numbers of bytes differ beyond chance
 */
export function growthTest(before, after, {every: baseEvery = 1}, {every = 1, view}) {
  if (view === 'retained') return (baseBytes, bytes) => bytes !== baseBytes;
  /** @type {(baseBytes: number, bytes: number) => boolean} */
  const isEnough = (baseBytes, bytes) => baseBytes / baseEvery + bytes / every >= SAMPLES_MIN;
  const compared = before.filter((baseBytes, id) => isEnough(baseBytes, after[id])).length;
  return (baseBytes, bytes) =>
    isEnough(baseBytes, bytes) && isRare((bytes - baseBytes) ** 2 / (baseBytes * baseEvery + bytes * every), compared);
}

/**
 * @param {Measured} baseReport
 * @param {Measured} report
 * @returns {string} empty unless their clocks differ
 */
export function clockWarning(baseReport, report) {
  if (baseReport.view || report.view || !baseReport.clock || !report.clock || baseReport.clock === report.clock) {
    return '';
  }
  const [before, after] = [baseReport, report].map(({clock}) => (clock === 'cpu' ? 'CPU' : clock));
  return `The baseline is of ${before} time and the profile of ${after} time, so shares differ even for the same work.`;
}
