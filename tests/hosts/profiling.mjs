// What the tests of real hosts do with a profiler while the application works.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readFileSync} from 'node:fs';
import {join} from 'node:path';
import {gunzipSync} from 'node:zlib';

import {foldedCount, get, until} from '../http/client.mjs';

export const START = '/profile/start?interval=0.1';

export const folded = async (profiler) => (await get(profiler, '/profile/download?format=folded')).text;

export const stacksWith = (text, pattern) => text.split('\n').filter((line) => pattern.test(line));

/** Gives {samples, isComplete} for the host's out.bin. */
export const readStreamed = (host) => JSON.parse(
  execFileSync(join(process.env.LJPROF_BUILD, 'bin/count_samples'), [join(host.directory, 'out.bin')]));

/** Leaves out the pages of files, which come and go with the page cache. */
export const memoryMb = (pid) => readFileSync(`/proc/${pid}/status`, 'utf8').match(/^RssAnon:\s*(\d+)/m)[1] / 1024;

/** Waits until the running profile has a stack for each pattern, and returns it. */
export const untilSeen = (profiler, ...patterns) => until(async () => {
  const text = await folded(profiler);
  return patterns.every((pattern) => pattern.test(text)) && text;
});

/** Repeats a short load for as long as `watch` runs. No request may fail. */
export async function underLoad(load, watch) {
  let isWatching = true;
  async function keepLoading() {
    while (isWatching) {
      const {requests, failed} = await load();
      assert.ok(requests > 0);
      assert.equal(failed, 0);
    }
  }
  const [result] = await Promise.all([watch().finally(() => { isWatching = false; }), keepLoading()]);
  return result;
}

/** One manual profile at the top rate, overlapped by a scrape, downloads and a stack dump. Gives its report. */
export async function profileOnce(profiler, seconds) {
  await get(profiler, START);
  const [scrape, stack] = await Promise.all([
    get(profiler, `/debug/pprof/profile?seconds=${seconds}`), get(profiler, '/profile/stack'), folded(profiler)]);
  assert.ok(gunzipSync(scrape.bytes).includes('nanoseconds'));
  assert.match(stack.text, /^#0 /m);
  const {json: report} = await get(profiler, '/profile/stop');
  await Promise.all(['pprof', 'sysprof'].map((format) => get(profiler, `/profile/download?format=${format}`)));
  assert.equal(foldedCount(await folded(profiler)), report.samples + report.overruns);
  return report;
}
