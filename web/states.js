// What the thread was doing in a sample: one of the VM's states, or a wait.

/** @typedef {import('./profile.js').Profile} Profile */

/** In the order of `enum vm_state`, which has a gap before the waits. */
export const STATES = ['INTERP', 'LFUNC', 'FFUNC', 'CFUNC', 'GC', 'EXIT', 'RECORD', 'OPT', 'ASM', 'TRACE', '',
  'blocked', 'idle', 'parked'];

/** @param {number} state */
export const isWait = (state) => state > STATES.indexOf('');

/** @type {{label: string, kind: import('./profile.js').Kind, states: string[]}[]} */
export const STATE_GROUPS = [
  {label: 'Interpreted', kind: 'lua', states: ['LFUNC']},
  {label: 'Compiled', kind: 'compiled', states: ['TRACE']},
  {label: 'Built-in', kind: 'builtin', states: ['FFUNC']},
  {label: 'C function', kind: 'native', states: ['CFUNC']},
  {label: 'GC', kind: 'gc', states: ['GC']},
  {label: 'JIT compiler and exits', kind: 'jit', states: ['RECORD', 'OPT', 'ASM', 'EXIT']},
  {label: 'Entering or outside Lua', kind: 'other', states: ['INTERP']},
  {label: 'Blocked', kind: 'blocked', states: ['blocked']},
  {label: 'Idle', kind: 'idle', states: ['idle']},
  {label: 'Parked', kind: 'parked', states: ['parked']},
];

/**
 * @param {Profile} profile
 * @param {(sample: number) => boolean} isWanted
 * @returns {Record<string, number>} by state, the intervals that the samples stand for
 */
export function countStates({samples}, isWanted) {
  const counts = STATES.map(() => 0);
  for (let sample = 1; sample < samples.count.length; sample++) {
    if (isWanted(sample)) counts[samples.state[sample]] += samples.count[sample];
  }
  return Object.fromEntries(STATES.map((state, i) => [state, counts[i]]));
}
