// The real `go tool pprof`.
import {execFile} from 'node:child_process';
import {writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {promisify} from 'node:util';

import {get} from './client.mjs';

/** Its files go to the host's folder. */
export const pprof = (host, ...args) => promisify(execFile)(
  'go', ['tool', 'pprof', ...args], {cwd: host.folder, env: {...process.env, PPROF_TMPDIR: host.folder}, maxBuffer: 1 << 26});

/** Downloads into the host's folder, and returns the file's path. */
export async function save(host, path) {
  const file = join(host.folder, 'saved.pb.gz');
  writeFileSync(file, (await get(host, path)).bytes);
  return file;
}
