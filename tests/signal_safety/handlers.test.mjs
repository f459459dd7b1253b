// Code that a signal handler can reach calls nothing but the functions listed here.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {test} from 'node:test';

import {readCallGraph} from './call_graph.mjs';
import {FILES, SIGNAL_SAFE} from './source.mjs';

const SAFE = [
  // Async-signal-safe by POSIX.
  'clock_getres', 'clock_gettime', 'fcntl', 'getpid', 'timer_settime',
  'memcmp', 'memcpy', 'memmove', 'memset', 'pthread_self', 'pthread_sigmask',
  'sem_post', 'sigaction', 'sigaddset', 'sigemptyset', 'sigismember', 'strchr', 'strcmp', 'strlen', 'strnlen',
  // In glibc, these take no lock and allocate nothing.
  '__errno_location', '__stack_chk_fail', 'pthread_getspecific', 'syscall',
  // LuaJIT's hook may be set from a handler.
  'lua_gethook', 'lua_gethookcount', 'lua_gethookmask', 'lua_sethook',
];

/** A crash report also writes, and waits for a copy of the process, which may call anything. */
const CRASH_OBSERVER = 'on_crash_signal';
const SAFE_IN_A_CRASH = [
  ...SAFE, 'clone', 'close',  'poll', 'pread', 'sigtimedwait', 'waitpid', 'write',
];

/** What prepares the code of the signal-safe directories, and so is exempt. */
const SET_UP = [
  'arch_read_traced', 'peek_from', 'program_read_path',
  'interpreter_probe', 'label_table_close', 'label_table_open', 'recorder_new', 'recorder_populate',
  'signal_chain_after_fork', 'signal_chain_join', 'signal_chain_refresh', 'signal_stack_ensure', 'sigprof_claim',
];

/** A release has none of these, and otherwise the same code. */
const ASSERTIONS = /^(assertion_fail|locks_(set_)?held|lock_(note|is_held|check_order))\b/;

const SOURCE = FILES.filter(({path}) => path.endsWith('.c')).map(({text}) => text).join('\n');

// Entry points come from the source, so that a new one is checked without being listed.
const namesIn = (pattern) => [...SOURCE.matchAll(pattern)].map((match) => match[1]).filter((name) => name !== 'NULL');
const HANDLERS = [
  ...namesIn(/\.sa_(?:sigaction|handler) =\s+(?!SIG_|dispatchers\[)(\w+)/g),
  ...namesIn(/^DISPATCHER\((\d+)\)/gm).map((index) => `dispatch_${index}`),
];
const OBSERVERS = namesIn(/(?<!^)signal_chain_join\([^,]+,\s*(\w+)/gm);
const CALLBACKS = namesIn(/(?<!^)(?:vm_call_in_signal\(|vm_call_on_tick\(|send_signal\([^,]+,)[^,]+,\s*(?!run,)(\w+)/gm);

/** The functions that may call through a pointer, and where that leads. */
const INDIRECT = new Map([
  ['dispatch', OBSERVERS.filter((name) => name !== CRASH_OBSERVER)],
  ['on_call_signal', CALLBACKS],
  ['sample_labels_read', namesIn(/\.describe =\s+(\w+)/g)],
  // To the host's own handler.
  ['forward', []],
  // To the reader of another process, which no host has.
  ['copy_parts', []],
]);

/** Returns the `faults`, each with the calls that lead to it, and the names of all functions `reached`. */
function check(graph, roots, allowed) {
  const paths = new Map();
  const faults = [];
  function reach(callee, path) {
    if (!paths.has(callee) && !ASSERTIONS.test(callee.name)) paths.set(callee, [...path, callee.name]);
  }
  function reachByName(name, path) {
    const found = graph.filter((each) => each.name === name);
    assert.notEqual(found.length, 0, `the module has no function ${name}`);
    found.forEach((callee) => reach(callee, path));
  }
  roots.forEach((name) => reachByName(name, []));
  for (const [caller, path] of paths) {
    caller.callees.forEach((callee) => reach(callee, path));
    for (const {name, source} of caller.imports) {
      // _FORTIFY_SOURCE turns memcpy into __memcpy_chk.
      if (!allowed.includes(name.replace(/^__(\w+)_chk$/, '$1'))) faults.push(`${path.join(' > ')} > ${name} (${source})`);
    }
    for (const {name, source} of caller.indirect) {
      if (INDIRECT.has(name)) INDIRECT.get(name).forEach((target) => reachByName(target, path));
      else faults.push(`${path.join(' > ')} > an unknown pointer (${source})`);
    }
  }
  return {faults, reached: [...paths.keys()].map(({name}) => name)};
}

const CORE = `${process.env.LJPROF_BUILD}/lib/ljprof/core.so`;
// It is linked from all objects of core.so, and has a handler of its own.
const core = readCallGraph(CORE.replace(/core\.so$/, 'command.so'));

test('handlers, observers and callbacks call only safe functions', () => {
  const {faults, reached} = check(core, HANDLERS, [...SAFE, '_exit']);
  assert.deepEqual(faults, []);
  for (const name of ['on_sigprof', 'cfi_find', 'ring_reserve', 'arch_recover', 'on_call_signal', 'backtrace_in_signal']) {
    assert.ok(reached.includes(name), `${name} was not checked`);
  }
});

test('whatever a signal-safe directory offers calls only safe functions', () => {
  const offered = FILES.filter(({layer}) => SIGNAL_SAFE.includes(layer))
    .flatMap(({text}) => [...text.matchAll(/^(?!static|__attribute__)\w.*\n(\w+)\([^;]*?\)\n\{/gm)].map((match) => match[1]));
  assert.deepEqual(SET_UP.filter((name) => !offered.includes(name)), []);
  assert.ok(offered.includes('walker_run'));
  assert.deepEqual(check(core, offered.filter((name) => !SET_UP.includes(name)), SAFE).faults, []);
  assert.notDeepEqual(check(core, ['signal_chain_join'], SAFE).faults, []);
});

test('the crash report calls only safe functions', () => {
  assert.deepEqual(check(core, [CRASH_OBSERVER], SAFE_IN_A_CRASH).faults, []);
});

test('what runs inside malloc and free neither allocates nor locks', () => {
  const allowed = [...SAFE, 'expm1', 'llround', 'llroundf', 'log', 'makecontext', 'sigaltstack', 'swapcontext'];
  const {faults, reached} = check(core, ['end_gap', 'walk_on_own_stack', 'forget_block'], allowed);
  assert.deepEqual(faults, []);
  assert.ok(reached.includes('native_blocks_add') && reached.includes('walker_run'));
});

test('malloc.so needs only libc', () => {
  const dynamic = execFileSync('readelf', ['--dynamic', CORE.replace(/core\.so$/, 'malloc.so')], {encoding: 'utf8'});
  assert.deepEqual(dynamic.match(/(?<=NEEDED.*\[)(?!libdl\.|ld-linux)[^.]+/g), ['libc']);
});

test('no call enters the loader to be bound', () => {
  assert.match(execFileSync('readelf', ['--dynamic', CORE], {encoding: 'utf8'}), /\bBIND_NOW\b/);
});

test('a planted malloc and a planted indirect call are found from each entry', () => {
  const planted = readCallGraph(process.env.LJPROF_PLANTED);
  for (const root of ['on_sigprof', 'dispatch_0', CRASH_OBSERVER]) {
    const {faults} = check(planted, [root], SAFE_IN_A_CRASH);
    assert.equal(faults.length, 2, faults.join('\n'));
    assert.match(faults[0], new RegExp(`^${root} > .* > malloc \\(planted\\.c:\\d+\\)$`));
    assert.match(faults[1], /> an unknown pointer \(planted\.c:\d+\)$/);
  }
});
