// The real `go tool pprof`.
import {execFile} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {promisify} from 'node:util';

import {get} from './client.mjs';

/** Its files go to the host's directory. */
export const pprof = (host, ...args) => promisify(execFile)(
  'go', ['tool', 'pprof', ...args], {cwd: host.directory, env: {...process.env, PPROF_TMPDIR: host.directory}, maxBuffer: 1 << 26});

/** Downloads into the host's directory, and returns the file's path. */
export async function save(host, path) {
  const file = join(host.directory, 'saved.pb.gz');
  writeFileSync(file, (await get(host, path)).bytes);
  return file;
}
