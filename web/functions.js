// Figures for each function, wherever it was called. Recursion counts a sample once.

/** @typedef {import('./stacks.js').Stacks} Stacks */
/** @typedef {Record<'self' | 'total' | 'selfCompiled' | 'baseSelf' | 'baseTotal', Float64Array>} Sums */
/** @typedef {{id: number, weight: number}} Weighed */
/** @typedef {{matches: Uint8Array, weight: number}} Found `matches` is by function */

/**
 * @param {Stacks} stacks
 * @returns {Sums} by function
 */
export function sumByFunction(stacks) {
  const [total, baseTotal] = [new Float64Array(stacks.names.length), new Float64Array(stacks.names.length)];
  const activeCalls = new Uint32Array(stacks.names.length);
  const {caller, function: functionOf, firstCallee, nextSibling} = stacks;
  let stack = firstCallee[0];
  while (stack !== 0) {
    const id = functionOf[stack];
    if (activeCalls[id]++ === 0) {
      total[id] += stacks.total[stack];
      if (stacks.hasBaseline) baseTotal[id] += stacks.baseTotal[stack];
    }
    let next = firstCallee[stack];
    for (; next === 0 && stack !== 0; stack = caller[stack]) {
      activeCalls[functionOf[stack]]--;
      next = nextSibling[stack];
    }
    stack = next;
  }
  const baseSelf = stacks.hasBaseline ? stacks.byFunction(stacks.baseSelf) : baseTotal;
  const [self, selfCompiled] = [stacks.byFunction(stacks.self), stacks.byFunction(stacks.selfCompiled)];
  return {self, total, selfCompiled, baseSelf, baseTotal};
}

/**
 * The Lua function that is most often the innermost one: time in built-ins, C and the collector
 * counts for the Lua code that caused it.
 *
 * @param {Stacks} stacks
 */
export function hottestLuaFunction(stacks) {
  const payer = new Uint32Array(stacks.count);
  const weights = new Float64Array(stacks.names.length);
  const isLua = Uint8Array.from(stacks.kinds, (kind) => Number(kind === 'lua'));
  let hottest = 0;
  for (let stack = 1; stack < stacks.count; stack++) {
    const own = stacks.function[stack];
    const id = payer[stack] = isLua[own] ? own : payer[stacks.caller[stack]];
    if (id === 0) continue;
    weights[id] += stacks.self[stack];
    if (weights[id] > weights[hottest]) hottest = id;
  }
  return hottest === 0 ? null : {id: hottest, weight: weights[hottest]};
}

/**
 * The names on the function's heaviest stack, outermost first.
 *
 * @param {Stacks} stacks
 * @param {number} id
 */
export function heaviestPath(stacks, id) {
  let heaviest = 0;
  for (let stack = 1; stack < stacks.count; stack++) {
    if (stacks.function[stack] === id && (heaviest === 0 || stacks.total[stack] > stacks.total[heaviest])) {
      heaviest = stack;
    }
  }
  const names = [];
  for (let stack = heaviest; stack !== 0; stack = stacks.caller[stack]) {
    names.push(stacks.names[stacks.function[stack]]);
  }
  return names.reverse();
}

/**
 * @param {Stacks} stacks
 * @param {(name: string) => boolean} isMatch
 * @returns {Found} the weight is that of the samples with a match anywhere in their stack
 */
export function search(stacks, isMatch) {
  const {count, names, caller, function: functionOf, total} = stacks;
  const matches = new Uint8Array(names.length);
  for (let id = 1; id < names.length; id++) matches[id] = Number(isMatch(names[id]));
  const isCounted = new Uint8Array(count);
  let weight = 0;
  for (let stack = 1; stack < count; stack++) {
    if (isCounted[caller[stack]]) {
      isCounted[stack] = 1;
    } else if (matches[functionOf[stack]]) {
      isCounted[stack] = 1;
      weight += total[stack];
    }
  }
  return {matches, weight};
}

/**
 * Splits a function's total time three ways: by the caller of its outermost call, and by the callee and
 * the frame of its innermost call.
 *
 * @param {Stacks} stacks
 * @param {number} id
 * @returns {Record<'callers' | 'callees' | 'frames', Weighed[]>}
 */
export function breakDown(stacks, id) {
  const {caller, function: functionOf, firstCallee, nextSibling, frame, total} = stacks;
  const callers = new Float64Array(stacks.names.length);
  const callees = new Float64Array(stacks.names.length);
  const frames = new Float64Array(stacks.profile.frames.line.length);
  for (let call = functionOf.indexOf(id, 1); call > 0; call = functionOf.indexOf(id, call + 1)) {
    if (total[call] === 0) continue;
    frames[frame[call]] += total[call];
    for (let callee = firstCallee[call]; callee !== 0; callee = nextSibling[callee]) {
      callees[functionOf[callee]] += total[callee];
    }
    let way = call;
    while (caller[way] !== 0 && functionOf[caller[way]] !== id) way = caller[way];
    if (caller[way] === 0) {
      callers[functionOf[caller[call]]] += total[call];
    } else {
      // A recursive call takes its time back from the call around it.
      frames[frame[caller[way]]] -= total[call];
      callees[functionOf[way]] -= total[call];
    }
  }
  return {callers: listWeights(callers), callees: listWeights(callees), frames: listWeights(frames)};
}

/**
 * @param {Float64Array} weights by an id, of which 0 stands for none
 * @returns {Weighed[]} heaviest first
 */
function listWeights(weights) {
  const list = [];
  for (let id = 1; id < weights.length; id++) {
    if (weights[id] > 0) list.push({id, weight: weights[id]});
  }
  return list.sort((a, b) => b.weight - a.weight);
}
