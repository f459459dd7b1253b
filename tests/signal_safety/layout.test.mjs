// A directory of the module tells what its code may use.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {dirname} from 'node:path';
import {test} from 'node:test';

import {FILES, LAYERS} from './source.mjs';

const filesWith = (pattern) => FILES.filter(({text}) => pattern.test(text)).map(({path}) => path);
const unitOf = (path) => path.replace(/\.[ch]$/, '');

/** Takes pairs of a file and what it includes. A `.c` file and its header count as one. */
function findCircle(edges) {
  const done = new Set();
  function visit(unit, trail) {
    if (trail.includes(unit)) return [...trail.slice(trail.indexOf(unit)), unit];
    if (done.has(unit)) return undefined;
    done.add(unit);
    return edges.filter(([from, to]) => unitOf(from) === unit && unitOf(to) !== unit)
      .map(([, to]) => visit(unitOf(to), [...trail, unit])).find(Boolean);
  }
  return edges.map(([from]) => visit(unitOf(from), [])).find(Boolean);
}

const EDGES = FILES.flatMap(({path, includes}) => includes.map((included) => [path, included]));

test('every directory has its place, and includes none that comes later', () => {
  assert.deepEqual([...new Set(FILES.map(({layer}) => layer))].sort(), LAYERS.toSorted());
  const rank = (path) => LAYERS.indexOf(dirname(path));
  assert.deepEqual(EDGES.filter(([from, to]) => rank(to) < 0 || rank(to) > rank(from)), []);
});

test('includes form no circle', () => {
  assert.equal(findCircle(EDGES), undefined);
  assert.ok(findCircle([...EDGES, ['base/buffer.c', 'base/text.h']]));
});

test('forks, mutexes and the HTTP library each have one home', () => {
  assert.deepEqual(filesWith(/pthread_atfork\(/), ['delivery/fork.c']);
  assert.deepEqual(filesWith(/MHD_\w+\(|microhttpd\.h/), ['delivery/http/backend.c']);
  assert.deepEqual(filesWith(/pthread_mutex_\w*lock\(/), ['base/os/lock.c']);
});

/** Names of processors and registers, sizes of instructions, and opcodes in a file that looks at code. */
const knowsProcessor = (text) =>
  /x86|X86|amd64|aarch64|arm64|__asm__|\bREG_|(?<!\\)\b(r[a-d]x|r[bis]p|r[sd]i|r1[0-5]|x(19|2\d|30))\b/.test(text) ||
  /\b\w*(CALL|BRANCH|GUARD|JUMP)_SIZE =|REGISTER_VM_|\.c_frame = \{|\bgregs\b/.test(text) ||
  (/machine_code\.h/.test(text) && /\b0x[0-9a-f]{2}\b/.test(text));

test('only arch/ knows the processor', () => {
  const outside = FILES.filter(({path}) => !path.startsWith('reading/arch/'));
  assert.deepEqual(outside.filter(({text}) => knowsProcessor(text)).map(({path}) => path), []);
  for (const text of ['relative to r14', 'GUARD_SIZE = 6', '#include "reading/unwind/machine_code.h"\nSTORE = 0x89']) {
    assert.ok(knowsProcessor(text), text);
  }
});

test('only the command knows whether the subject is another process', () => {
  const outside = (paths) => paths.filter((path) => !path.startsWith('command/'));
  assert.deepEqual(outside(filesWith(/\bsubject\s*[!=]=|[!=]=\s*subject\b(?!->)/)), []);
  assert.deepEqual(filesWith(/subject->pid\(\)\s*[!=]=|[!=]=\s*subject->pid\(\)/), []);
  // The analysis may ask how a profile was taken, since that may be any file.
  assert.deepEqual(filesWith(/(?:[!=]=|case)\s*ENGINE_PTRACE/).filter((path) => !path.startsWith('analysis/')), []);
  assert.deepEqual(outside(filesWith(/#include "command\//)), []);
});

test('core.so has nothing of the command', () => {
  const symbolsOf = (name) => new Set(execFileSync('nm', ['--portability', `${process.env.LJPROF_BUILD}/lib/ljprof/${name}.so`],
    {encoding: 'utf8'}).match(/^\w+/gm));
  const [core, command] = ['core', 'command'].map(symbolsOf);
  const offered = FILES.filter(({layer}) => layer === 'command')
    .flatMap(({text}) => [...text.matchAll(/^(?!static)\w.*\n(\w+)\([^;]*?\)\n\{/gm)].map((match) => match[1]));
  assert.ok(offered.includes('twin_describe'));
  const names = [...offered, 'ptrace', 'execve', 'setfsuid', 'vm_describe'];
  assert.deepEqual(names.filter((name) => !command.has(name)), []);
  assert.deepEqual(names.filter((name) => core.has(name)), []);
});
