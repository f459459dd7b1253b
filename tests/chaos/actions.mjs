// What a user can ask of ljprof, from Lua and over HTTP, and what makes an answer well-formed.
import assert from 'node:assert/strict';
import {gunzipSync} from 'node:zlib';

const FORMATS = {
  'pprof': gunzipSync,
  'pprof-timed': gunzipSync,
  'folded': (bytes) => { for (const line of `${bytes}`.split('\n').slice(0, -1)) assert.match(line, /^.+ \d+$/); },
  'speedscope': JSON.parse,
  'data': JSON.parse,
  'svg': (bytes) => assert.match(`${bytes}`, /<\/svg>\s*$/),
  'html': (bytes) => assert.match(`${bytes}`, /<\/html>\s*$/),
};

/** Requests that are bad only because of what was started before. */
const DEPENDS_ON_STATE = /needs (the )?engine|without the option 'native'|cannot be merged with/;

/**
 * Each has a function in `lua`, a `route` or both, and its `options`. One with `disk` may wait for a stalled disk.
 * Starts and stops of the history are not here, since they have to be accounted for.
 */
export function drawActions({pick, between}, {engine, disk, streams}) {
  const format = pick(Object.keys(FORMATS));
  const exported = {format, ...pick([{}, {}, {label: 'route:r1'}, {max_samples: 20}])};
  const interval = pick(engine === 'sysprof' ? [1, 10] : [0.1, 1, 3, 10]);
  // The host's sysprof can crash it whenever it takes a stack, with or without ljprof.
  const sampling = engine === 'async'
    ? {interval, mode: pick('CCLD'), clock: pick(['cpu', 'wall', 'request'])}
    : {interval, mode: pick(engine === 'sysprof' ? 'D' : 'CLD'), engine};
  // A fine one that ran for long would take most of the test's CPU time.
  const timed = {seconds: between(0.001, 2)};
  const manual = {...sampling, ...pick([interval < 3 ? timed : {}, timed])};
  const seconds = between(0.01, 0.6);
  const from = -Math.ceil(between(0, 20));
  const both = (lua, route, options, disk) => ({lua: `ljprof.${lua}`, route: `/profile/${route}`, options, disk});
  const source = (name, options) => [
    both(`${name}.start`, `${name}/start`, options), both(`${name}.stop`, `${name}/stop`)];
  return [
    both('start', 'start', manual),
    {lua: 'ljprof.start', options: {...manual, path: streams ? `${disk}/stream.bin` : 'stream.bin'}, disk: streams},
    both('stop', 'stop', {}, streams),
    both('stop', 'stop', {}, streams),
    both('report', 'report'),
    both('dump', 'download', exported),
    {lua: 'ljprof.dump', options: {path: `${disk}/dump.bin`}, disk: true},
    {route: '/debug/pprof/profile', options: {...sampling, ...exported, seconds}},
    {route: '/debug/pprof/profile', options: {...sampling, seconds: 60}, leavesAfter: seconds},
    both('history.dump', 'history', {...exported, from}, true),
    both('history.memory', 'memory/history', {from}, true),
    {lua: 'ljprof.history.report'},
    ...source('heap', {every: pick([512, 16384, 524288]), native: pick([true, false])}),
    both('heap.dump', 'heap', {...exported, view: pick(['live', 'allocated', 'native'])}),
    both('heap.dump', 'heap', {format, view: 'retained', max_pause: 5000}),
    {lua: 'ljprof.heap.report'},
    {route: pick(['/debug/pprof/heap', '/debug/pprof/allocs']), options: {format, ...pick([{}, {seconds}])}},
    ...source('requests', {slower_than: pick([1, 100]), keep: pick([3, 100]), interval: pick([5, 20, 20])}),
    both('requests.list', 'requests', {}, true),
    both('requests.dump', 'requests/download', exported, true),
    {lua: 'ljprof.requests.report'},
    both('parked', 'parked', exported),
    {route: '/debug/pprof/goroutine', options: {format}},
    both('stack', 'stack'),
    both('memory', 'memory'),
    ...source('jit'),
    both('jit.report', 'jit'),
    {route: '/profile/jit/retry', options: {file: 'application.lua', line: 27}},
    {lua: 'ljprof.jitdump.start', options: {dir: '.'}},
    {lua: 'ljprof.jitdump.stop'},
    {route: '/profile/diagnosis', options: {seconds: seconds + 1, ...pick([{}, {snapshot: 1, max_pause: 5000}])}},
    {route: '/profile/diagnosis', options: {from}, disk: true},
    {route: pick(['/profile/list', '/profile/workers', '/profile/symbols'])},
    {route: '/metrics'},
    {lua: 'application.fork'},
    // A child closes its copies of the files that are being written.
    {lua: 'application.reap', disk: true},
    {code: `application.block(${pick([5, 50, 50, 1500])})`},
    {code: pick(['collectgarbage()', 'jit.flush() or true', 'ljprof.attach()', 'ljprof.on_crash()'])},
  ];
}

export function luaCode({code, lua, options = {}}) {
  const fields = Object.entries(options).map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
  return code ?? `${lua}(${fields.length > 0 ? `{${fields.join(', ')}}` : ''})`;
}

export const httpPath = ({route, options = {}}) => `${route}?${new URLSearchParams(options)}`;

/** Throws unless the answer is a whole result or a proper refusal. Gives the refusal's message. */
export function checkLuaAnswer({options}, answer) {
  const end = answer.indexOf('\n');
  const [outcome, bytes] = [`${answer.subarray(0, end)}`, answer.subarray(end + 1)];
  if (/^(refused|raised)/.test(outcome)) {
    assert.match(`${outcome} ${bytes}`, /^refused \d+ (?!nil$|.*unknown option)./);
    return `${bytes}`;
  }
  FORMATS[options?.format]?.(bytes);
}

/** Likewise. ask() has parsed what claims to be JSON. */
export function checkHttpAnswer({route, options}, {status, bytes, text, json}) {
  if (status !== 200) {
    assert.ok([404, 409, 503].includes(status) || (status === 400 && DEPENDS_ON_STATE.test(text)), text);
    const message = json?.error ?? text;
    assert.match(message, /\w/);
    return message;
  }
  if (options?.format) FORMATS[options.format](bytes);
  else if (route === '/metrics') assert.match(text, /^(#.*\n|\w+(\{.*\})? \S+\n)+$/);
  else if (route === '/profile/stack') assert.match(text, /\S/);
  else assert.ok(json, text);
}
