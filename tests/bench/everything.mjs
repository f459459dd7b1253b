// What it costs a loaded server to leave the history on disk, the heap, slow requests and the compiler's log on.
import {readFileSync, readdirSync} from 'node:fs';
import test from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';

import {startBank} from '../hosts/applications.mjs';
import {startNginx} from '../hosts/nginx.mjs';
import {get} from '../http/client.mjs';
import {CONNECT, loadBank, loadNginx, run, spread} from './rounds.mjs';

/** A round is long enough to hold the writing of a segment. */
const [ROUNDS, SECONDS, SETTLE_MS] = [9, 5, 300];

const SWITCH = `function(verb, directory)
  for _, name in ipairs({'history', 'heap', 'requests', 'jit'}) do
    assert(require('ljprof')[name][verb](name == 'history' and verb == 'start' and {dir = directory} or nil))
  end
end`;

const ownSeconds = (pid) => readdirSync(`/proc/${pid}/task`)
  .filter((task) => readFileSync(`/proc/${pid}/task/${task}/comm`, 'utf8').startsWith('ljprof-'))
  .reduce((sum, task) => sum + readFileSync(`/proc/${pid}/task/${task}/schedstat`, 'utf8').split(' ')[0] / 1e9, 0);

/** Each round with all on is held against the mean of those on either side, which gives the noise too. */
async function compare(t, {pid, load, turn}) {
  const [throughput, p99, own, throughputNoise, p99Noise] = [[], [], [], [], []];
  let before = await load();
  for (let round = 0; round < ROUNDS; round++) {
    await turn('start');
    await sleep(SETTLE_MS);
    const began = ownSeconds(pid);
    const on = await load();
    own.push(100 * (ownSeconds(pid) - began) / SECONDS);
    await turn('stop');
    await sleep(SETTLE_MS);
    const after = await load();
    throughput.push(100 * (2 * on.requests / (before.requests + after.requests) - 1));
    p99.push(2 * on.p99 / (before.p99 + after.p99));
    throughputNoise.push(100 * (after.requests / before.requests - 1));
    p99Noise.push(after.p99 / before.p99);
    before = after;
  }
  t.diagnostic(`throughput, on/off ${spread(throughput, 1)} %; off/off ${spread(throughputNoise, 1)} %`);
  t.diagnostic(`p99, on/off ${spread(p99, 2)}; off/off ${spread(p99Noise, 2)}`);
  t.diagnostic(`ljprof's threads: ${spread(own, 2)} % of a core`);
}

test('nginx, one worker, under wrk', async (t) => {
  const locations = `location /turn { content_by_lua_block { (${SWITCH})(ngx.var.args, ngx.config.prefix() .. 'kept') } }`;
  const nginx = await startNginx(t, {workerCount: 1, start: '', locations});
  const [pid] = await nginx.workers();
  await compare(t, {pid, load: () => loadNginx(nginx, SECONDS), turn: (verb) => get(nginx.site, `/turn?${verb}`)});
});

test('Tarantool, under net.box calls', async (t) => {
  const bank = await startBank(t, {lua: `rawset(_G, 'turn', ${SWITCH})`});
  const turn = (verb) => run(
    process.env.LJPROF_HOST, ['-e', `${CONNECT} connection:call('turn', {'${verb}', 'kept'}) os.exit(0)`], {cwd: bank.directory});
  await compare(t, {pid: bank.child.pid, load: () => loadBank(bank, SECONDS), turn});
});
