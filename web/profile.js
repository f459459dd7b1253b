// The profile as module/analysis/format/viewer_data.c writes it, and what its frames mean.

/**
 * @typedef {object} Report
 * @property {number} id 0 before the first profile
 * @property {'lua' | 'c' | 'http' | 'scrape' | 'file' | 'history' | 'heap' | 'requests' | 'parked'} origin
 * @property {string} [name] of a file
 * @property {number} pid
 * @property {string} hostname
 * @property {boolean} running
 * @property {'C' | 'L' | 'D'} mode
 * @property {'cpu' | 'wall' | 'request'} clock
 * @property {number} interval milliseconds; of memory, `every` is there instead
 * @property {number} [every] bytes
 * @property {'live' | 'allocated' | 'retained' | 'native'} [view] of memory
 * @property {string} [max_pause] that the user has allowed for a snapshot
 * @property {string} [type] of another tool's values, which the counts then are
 * @property {string} [unit] of those; with a unit of time, `interval` is its length
 * @property {unknown[]} [workers]
 * @property {string} started
 * @property {number} duration seconds
 * @property {number} cpu_seconds
 * @property {{name: string, tid: number, cpu_seconds: number}[]} threads the busiest first
 * @property {number} samples
 * @property {string[]} warnings
 * @property {Record<string, number>} vmstate
 * @property {number} blocked samples, which are in none of the VM's states
 * @property {number} idle
 * @property {number} parked
 * @property {number} [request] the id of the one slow request that it is of
 * @property {{id: string, part: string}} [evidence] of which diagnosis it is a part
 * @property {Record<string, string>} [downloads] by format
 */

/**
 * Each table is an array for each column. An id is an index, and row 0 is
 * padding. A stack's caller is 0 or a lower id; names and files are ids of strings.
 *
 * @typedef {object} Profile
 * @property {Report} report
 * @property {string[]} strings
 * @property {Record<'name' | 'file' | 'first_line' | 'kind' | 'role', number[]>} functions
 * @property {Record<'function' | 'line', number[]>} frames
 * @property {Record<'caller' | 'frame' | 'display', number[]>} stacks
 * @property {Record<'stack' | 'time_ms' | 'count' | 'trace' | 'state' | 'labels', number[]>} samples
 * @property {Record<'rest' | 'key' | 'value', number[]>} labels a set is one label and the set of the rest
 * @property {Record<'allocated_bytes' | 'live_bytes', number[]>} [memory] by sample
 * @property {number} started_ms since the Unix epoch
 * @property {number[]} [line_texts] by frame, the string that is its line of source
 * @property {boolean} has_changed_source
 * @property {CompilerReport} [jit]
 */

/**
 * @typedef {object} Site a place where the compiler fails
 * @property {string} function
 * @property {string} file
 * @property {number} line where the trace starts
 * @property {'blacklisted' | 'aborting' | 'stitched' | 'off'} state
 * @property {number} share percent
 * @property {string} reason
 * @property {{file: string, line: number}} [at] where it fails
 * @property {number} aborts
 * @property {string} advice
 */

/**
 * @typedef {object} CompilerReport
 * @property {boolean} running
 * @property {number} traces
 * @property {number} flushes
 * @property {number} cpu_seconds 0 if the sites are not ranked
 * @property {string[]} warnings
 * @property {Site[]} sites
 */

/** Of `enum frame_display`: what becomes of a stack's innermost frame in the application's view. */
export const DISPLAY = {folded: 0, kept: 1, outermost: 2};

/** Shows the empty stack, and so holds all that is under no outermost frame. */
export const NO_LUA_CALLER = '[no Lua caller]';

/** The kinds of frame with their labels. style.css has a colour for each. */
export const KINDS = {
  lua: 'Interpreted Lua',
  compiled: 'Compiled Lua',
  builtin: 'Built-in',
  native: 'C',
  gc: 'GC',
  jit: 'JIT compiler',
  blocked: 'Blocked',
  idle: 'Idle',
  parked: 'Parked',
  other: 'Other',
};

/** @typedef {keyof typeof KINDS} Kind */

/** @type {Kind[]} in the order of `enum function_kind`, up to the markers */
const FUNCTION_KINDS = ['lua', 'builtin', 'native'];

/** @type {Map<string, Kind>} */
const MARKER_KINDS = new Map([
  ['[compiled]', 'compiled'],
  ['[GC]', 'gc'],
  ['[JIT compiler]', 'jit'],
  ['[trace exit]', 'jit'],
  ['[blocked]', 'blocked'],
  ['[idle]', 'idle'],
  ['[parked]', 'parked'],
]);

/**
 * Its stacks are paths of references, not calls.
 *
 * @param {Report} report
 */
export const isRetained = ({view}) => view === 'retained';

/**
 * A leak is growth in bytes, whatever happens to the shares.
 *
 * @param {Report} report
 */
export const comparesBytes = ({view}) => view === 'retained' || view === 'native';

/**
 * A step of a path has its place or its holder added, since `[*]` alone says nothing.
 *
 * @param {Profile} profile
 * @param {number} id
 */
export function functionName({report, strings, functions}, id) {
  const [name, file, line] = [strings[functions.name[id]], strings[functions.file[id]], functions.first_line[id]];
  if (!isRetained(report) || !file || functions.kind[id] === 0) return name;
  return line ? `${name} (${file}:${line})` : `${name} (in ${file})`;
}

/**
 * @param {Profile} profile
 * @param {number} id
 * @returns {Kind}
 */
export function functionKind(profile, id) {
  if (isRetained(profile.report)) return functionName(profile, id).startsWith('[') ? 'other' : 'native';
  return FUNCTION_KINDS[profile.functions.kind[id]]
    ?? MARKER_KINDS.get(functionName(profile, id))
    ?? 'other';
}

/**
 * A file may hold counts and nothing about time.
 *
 * @param {Report} report
 */
export const knowsTime = ({origin, duration, interval}) =>
  origin !== 'parked' && (origin !== 'file' || (duration > 0 && interval > 0));

/**
 * The start of the history moves, so its ranges are in Unix time.
 *
 * @param {Profile} profile
 */
export const timeOrigin = ({report, started_ms: started}) => (report.origin === 'history' ? started : 0);

/**
 * @param {Profile} profile
 * @param {string} measure of memory; none means the profile's own
 * @returns {number[]} by sample
 */
export function weightsOf({report, samples, memory}, measure) {
  if (comparesBytes(report)) return samples.count;
  return (measure === 'live' || measure === 'allocated' ? memory?.[`${measure}_bytes`] : null) ?? samples.count;
}

/**
 * @param {Profile} profile
 * @param {string} key
 * @returns {string[]} by set of labels; empty where it lacks the key
 */
export function labelValues({labels, strings}, key) {
  const values = [''];
  for (let set = 1; set < labels.key.length; set++) {
    values.push(strings[labels.key[set]] === key ? strings[labels.value[set]] : values[labels.rest[set]]);
  }
  return values;
}

/**
 * @param {Profile} profile
 * @param {string[]} wanted each `key:value`
 * @returns {boolean[]} by set of labels
 */
function matchLabels(profile, wanted) {
  const tests = wanted.map((label) => {
    const key = label.split(':')[0];
    return labelValues(profile, key).map((value) => `${key}:${value}` === label);
  });
  return profile.labels.key.map((_, set) => tests.every((test) => test[set]));
}

/**
 * @param {Profile} profile
 * @param {import('./view.js').Span | null} range
 * @param {string[]} labels each `key:value`
 * @returns {(sample: number) => boolean}
 */
export function selectSamples(profile, range, labels) {
  const [from, to] = (range ?? [0, Infinity]).map((time) => time - timeOrigin(profile));
  const isWanted = matchLabels(profile, labels);
  const {time_ms: times, labels: sets} = profile.samples;
  return (sample) => times[sample] >= from && times[sample] < to && isWanted[sets[sample]];
}

/**
 * A block that is alive weighs a whole sample. Less than `liveMin` is thus only the estimate for blocks
 * that the collector has yet to see, which comes and goes with its cycle.
 *
 * @param {Profile} profile of memory
 */
export function weighMemory(profile) {
  const [live, allocated] = ['live', 'allocated'].map((measure) => weightsOf(profile, measure).reduce((a, b) => a + b));
  return {live, allocated, liveMin: (profile.report.every ?? 0) / 2};
}
