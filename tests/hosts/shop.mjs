// Runs shop.lua on nginx, with an upstream server that the test steers.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import {createServer} from 'node:net';
import {fileURLToPath} from 'node:url';

import {foldedCount, get} from '../http/client.mjs';
import {startNginx} from './nginx.mjs';

const SHOP = fileURLToPath(new URL('shop.lua', import.meta.url));

/** The upstream answers a number after so many milliseconds, and anything else at `release()`. */
export async function startShop(t, options) {
  const held = [];
  const upstream = createServer((socket) => socket.on('error', () => {}).once('data', (question) => {
    if (Number(question) > 0) setTimeout(() => socket.end('ok\n'), Number(question));
    else held.push(socket);
  })).listen(0, '127.0.0.1');
  await once(upstream, 'listening');
  const release = () => held.splice(0).forEach((socket) => socket.end('ok\n'));
  t.after(() => {
    release();
    upstream.close();
  });
  const nginx = await startNginx(t, {...options, initByLua: `shop = dofile('${SHOP}') package.loaded.shop = shop ${options.initByLua ?? ''}`});
  const visit = (path, more) => get(nginx.site, `${path}${path.includes('?') ? '&' : '?'}port=${upstream.address().port}`, more);
  return {...nginx, visit, held, release};
}

/** Folded lines of a route of the profiler, perhaps only those with a label, as KEY:VALUE. */
export async function stacks(profiler, label = '', route = '/profile/download?') {
  const filter = label && `&label=${encodeURIComponent(label)}`;
  return (await get(profiler, `${route}format=folded${filter}`)).text.split('\n').filter(Boolean);
}

/** The names that shop.lua has given to the frames of a line, outermost first. */
export const namesIn = (line) => [...line.matchAll(/\bat_(\w+):/g)].map(([, name]) => name);

export const countIn = (lines, name) => foldedCount(lines.filter((line) => namesIn(line).includes(name)).join('\n'));

export const CHURN = ['left', 'right'].map((side) => `location /${side} {
  access_by_lua_block { require('ljprof').label('side', '${side}') }
  content_by_lua_block { shop.churn('${side}') }
  header_filter_by_lua_block { shop.burn('${side}_filter', 0) }
  log_by_lua_block { shop.burn('${side}_log', 0) }
}`).join('\n');

const SHAPES = {
  running: ['', 'entry', 'thread', 'abandoned', 'entry wrapped', 'filter', 'log'],
  parked: ['entry', 'thread', 'abandoned', 'entry wrapped'],
};

/** Every stack of CHURN is one that can occur, under its own request's labels. Gives the shapes seen. */
export async function assertUnmixed(profiler) {
  const all = await stacks(profiler);
  const seen = new Set();
  for (const side of ['left', 'right']) {
    const own = await stacks(profiler, `location:/${side}`);
    for (const line of own) {
      const state = line.includes('[parked]') ? 'parked' : 'running';
      const shape = namesIn(line).join(' ').replaceAll(`${side}_`, '');
      assert.ok(SHAPES[state].includes(shape), line);
      if (state === 'parked') assert.doesNotMatch(line, /truncated/);
      seen.add(`${state} ${shape}`);
    }
    const named = (lines) => lines.filter((line) => line.includes(`at_${side}_`)).sort();
    assert.deepEqual(named(own), named(all));
    assert.deepEqual(named(await stacks(profiler, `side:${side}`)), named(all));
  }
  return seen;
}
