// The application's 99th percentile under load: alone, and sampled at 10 ms and scraped, in interleaved rounds.
import test from 'node:test';

import {startBank} from '../hosts/applications.mjs';
import {startNginx} from '../hosts/nginx.mjs';
import {ask, get} from '../http/client.mjs';
import {loadBank, loadNginx, spread} from './rounds.mjs';

const [ROUNDS, SECONDS] = [9, 2];

/** `load` resolves to the percentile in milliseconds. A second round alone gives the noise. */
async function compare(t, profiler, load) {
  await ask(profiler, '/profile/history/stop');
  await load();
  const [alone, ratios, noise] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    alone.push(await load());
    // The scrape's export falls inside the round.
    const [profiled] = await Promise.all([load(), get(profiler, `/debug/pprof/profile?seconds=${SECONDS * 0.8}`)]);
    ratios.push(profiled / alone[round]);
    noise.push(await load() / alone[round]);
  }
  t.diagnostic(`p99 alone ${spread(alone, 2)} ms; profiled/alone ${spread(ratios, 2)}; alone/alone ${spread(noise, 2)}`);
}

test('nginx, one worker, under wrk', async (t) => {
  const nginx = await startNginx(t, {workerCount: 1});
  await compare(t, nginx.profiler, async () => (await loadNginx(nginx, SECONDS)).p99);
});

test('Tarantool, under net.box calls', async (t) => {
  const bank = await startBank(t);
  await compare(t, bank.profiler, async () => (await loadBank(bank, SECONDS)).p99);
});
