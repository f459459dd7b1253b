// Reads /metrics.
import assert from 'node:assert/strict';
import {readFileSync} from 'node:fs';

import {get} from './client.mjs';

/** Each call scrapes, and fails if a counter has fallen since the one before. Names lose their `ljprof_`. */
export function scraper(host) {
  const highest = new Map();
  return async () => {
    const {text} = await get(host, '/metrics');
    const series = new Map([...text.matchAll(/^ljprof_(\S+) (\S+)$/gm)].map(([, key, value]) => [key, Number(value)]));
    for (const [key, value] of series) {
      assert.ok(!key.includes('_total') || value >= (highest.get(key) ?? 0), `${key} fell from ${highest.get(key)} to ${value}`);
      highest.set(key, value);
    }
    /** The sum of the name's series that have that text among their labels. */
    return (name, label = '') => {
      const found = [...series].filter(([key]) => key.split('{')[0] === name && key.includes(label));
      return found.length > 0 ? found.reduce((sum, [, value]) => sum + value, 0) : undefined;
    };
  };
}

/** The CPU time of a thread by the kernel, by default of the main one. */
export const threadSeconds = (pid, tid = pid) => parseInt(readFileSync(`/proc/${pid}/task/${tid}/schedstat`, 'utf8')) / 1e9;

export function assertNear(actual, expected, margin) {
  assert.ok(Math.abs(actual - expected) <= margin, `${actual} is not within ${margin} of ${expected}`);
}
