// A directory of the module tells what its code may use.
import assert from 'node:assert/strict';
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

test('forks, the HTTP library and the processor each have one home', () => {
  assert.deepEqual(filesWith(/pthread_atfork\(/), ['delivery/fork.c']);
  assert.deepEqual(filesWith(/MHD_\w+\(|microhttpd\.h/), ['delivery/http/backend.c']);
  assert.deepEqual(filesWith(/__x86_64__|X86_64|__asm__|\bREG_|\br[bis]p\b/).filter((path) => !path.startsWith('reading/arch/')), []);
});

test('only the command knows whether the subject is another process', () => {
  const outside = (paths) => paths.filter((path) => !path.startsWith('command/'));
  assert.deepEqual(outside(filesWith(/\bsubject\s*[!=]=|[!=]=\s*subject\b(?!->)/)), ['session/memory.c']);
  assert.deepEqual(filesWith(/subject->pid\(\)\s*[!=]=|[!=]=\s*subject->pid\(\)/), []);
  // The analysis may ask how a profile was taken, since that may be any file.
  assert.deepEqual(filesWith(/(?:[!=]=|case)\s*ENGINE_PTRACE/).filter((path) => !path.startsWith('analysis/')), []);
  assert.deepEqual(outside(filesWith(/#include "command\//)).sort(), ['delivery/lua/remote.c', 'session/memory.c']);
});
