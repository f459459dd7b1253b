// The module's source files, and the rules for its directories.
import {readdirSync, readFileSync} from 'node:fs';
import {dirname} from 'node:path';

/** Each may include only itself and those before it. */
export const LAYERS = [
  'base', 'arch', 'os', 'signal', 'unwind', 'vm', 'arch/x86_64', 'arch/generic', 'hosts', 'labels', 'capture',
  'probe', 'profile', 'diagnosis', 'format', 'archive', 'symbols', 'sampler', 'store', 'backtrace', 'remote',
  'remote/twin', 'jitdump', 'jit', 'memory',
  'control', 'http', 'group', 'server', 'process', 'lua', 'c',
];

export const SIGNAL_SAFE = ['arch', 'signal', 'unwind', 'vm', 'arch/x86_64', 'hosts', 'labels', 'capture'];

const MODULE = new URL('../../module/', import.meta.url);

export const FILES = readdirSync(MODULE, {recursive: true}).filter((path) => /\.[ch]$/.test(path)).map((path) => {
  const text = readFileSync(new URL(path, MODULE), 'utf8');
  return {path, text, layer: dirname(path), includes: [...text.matchAll(/^#include "(.+)"/gm)].map((match) => match[1])};
});
