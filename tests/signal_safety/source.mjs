// The module's source files, and the rules for its directories.
import {readdirSync, readFileSync} from 'node:fs';
import {dirname} from 'node:path';

const within = (top, names) => names.split(' ').map((name) => `${top}/${name}`);

/** Each may include only itself and those before it. */
export const LAYERS = [
  'base', 'base/os',
  ...within('reading', 'arch signal unwind vm arch/x86_64 arch/generic hosts labels capture probe'),
  ...within('analysis', 'profile diagnosis format archive'),
  ...within('session', 'interfaces symbols sampler store'), 'session',
  ...within('sources', 'backtrace cpu parked jitdump jit memory retained heap/preload heap requests/rows history requests diagnosis'),
  'sources',
  ...within('delivery', 'http group server'), 'delivery', ...within('delivery', 'lua c'),
  'command', 'command/twin',
];

export const SIGNAL_SAFE = within('reading', 'arch signal unwind vm arch/x86_64 hosts labels capture');

const MODULE = new URL('../../module/', import.meta.url);

export const FILES = readdirSync(MODULE, {recursive: true}).filter((path) => /\.[ch]$/.test(path)).map((path) => {
  const text = readFileSync(new URL(path, MODULE), 'utf8');
  return {path, text, layer: dirname(path), includes: [...text.matchAll(/^#include "(.+)"/gm)].map((match) => match[1])};
});
