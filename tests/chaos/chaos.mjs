// Random calls and faults on several hosts at once, for argv[2] seconds. Run: ./dev chaos
import assert from 'node:assert/strict';
import {execFile, execFileSync} from 'node:child_process';
import {createHash, randomInt} from 'node:crypto';
import {cpSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {setTimeout as sleep} from 'node:timers/promises';
import {promisify} from 'node:util';

import {foldedCount} from '../http/client.mjs';
import {checkHttpAnswer, checkLuaAnswer, drawActions, httpPath, luaCode} from './actions.mjs';
import {faultyMachine, fill, freeze, hold, signal, stall, step} from './faults.mjs';
import {startGroup, startInterpreter} from './hosts.mjs';

const {LJPROF_BUILD, LJPROF_PREFIX, LJPROF_HOSTS_DIR, LJPROF_HOSTS = ''} = process.env;
const SEED = process.env.LJPROF_CHAOS_SEED || randomInt(1e9);
const SKIPPED = process.env.LJPROF_CHAOS_SKIP?.split(',') ?? [];
const SECONDS = Number(process.argv[2]);
/** Totals are compared after each round, so that an hour has the tolerance of a minute. */
const ROUNDS = Math.ceil(SECONDS / 60);
const HANG_SECONDS = 30;
/**
 * For each time that the history runs. The kernel's figure for a running thread is late by up to a tick, 4 ms, and an
 * interval is cut. The sampler holds back up to 40 ms of system time for a tick in the kernel, which a start may bring
 * in and a stop leave out. On the wall clock it holds back up to 20 intervals of waiting as well.
 */
const SLACK_MS = {cpu: 45, wall: 250};
const NOTES_KEPT = 2000;
const run = promisify(execFile);

const TARANTOOL = join(LJPROF_HOSTS_DIR, 'tarantool/usr/bin/tarantool');
/** `clock` is the history's. With `streams`, the files of manual profiles are on the faulty disk too. */
const HOSTS = [
  {name: 'luajit', program: 'luajit', engine: 'async', clock: 'wall', streams: true},
  {name: 'tarantool', program: TARANTOOL, engine: 'async', clock: 'cpu'},
  {name: 'jit.profile', program: 'luajit', engine: 'jit.profile', clock: 'cpu'},
  {name: 'nginx', engine: 'async', clock: 'cpu'},
  ...LJPROF_HOSTS.split(':').filter(Boolean).map((program, index) => {
    const engine = /^Tarantool [3-9]/.test(execFileSync(program, ['-v'])) ? 'sysprof' : 'async';
    return {name: `${engine}-${index + 1}`, program, engine, clock: 'cpu', streams: index % 2 === 1};
  }),
];

/** A stream of its own for each name, so that the order in which actors run changes no draw. */
function seeded(name) {
  let count = 0;
  const next = () => createHash('sha256').update(`${SEED} ${name} ${count++}`).digest().readUInt32LE() / 2 ** 32;
  return {
    pick: (values) => values[Math.floor(next() * values.length)],
    between: (low, high) => Number((low + next() * (high - low)).toFixed(3)),
  };
}

class Host {
  notes = [];
  counts = {};
  disklessCalls = new Set();
  luaQueue = Promise.resolve();
  /** Odd while the server is closed or its workers are replaced, when connections may fail. */
  reopenings = 0;

  note(text) {
    this.notes.push(`${(performance.now() / 1000).toFixed(3)} ${text}`);
    if (this.notes.length > NOTES_KEPT) this.notes.shift();
  }

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** Fails if `act` hangs. One that needs the disk may wait for a stall, which waits for the others. */
  async watch(what, needsDisk, act) {
    this.note(`> ${what}`);
    const seconds = HANG_SECONDS * (needsDisk ? 2 : 1);
    let timer;
    const call = Promise.race([act(), new Promise((_, reject) => {
      timer = setTimeout(() => reject(new Error(`hangs with ${JSON.stringify(this.faults)}`)), seconds * 1000);
    })]).catch((error) => { throw new Error(`${what}: ${error.message}`); });
    if (!needsDisk) this.disklessCalls.add(call);
    const refusal = await call.finally(() => clearTimeout(timer));
    this.disklessCalls.delete(call);
    this.note(`< ${what}: ${refusal ?? 'done'}`);
    return refusal;
  }

  /** Gives the message of a refusal, or nothing. */
  async call(what, {disk, leavesAfter}, act) {
    const before = this.reopenings;
    const refusal = await this.watch(what, disk, () => act().catch((error) => {
      const isReopening = before % 2 === 1 || before !== this.reopenings;
      if (isReopening && ['ECONNRESET', 'ECONNREFUSED', 'EPIPE', 'ENOENT'].includes(error.code)) return error.code;
      if (!leavesAfter || error.name !== 'AbortError') throw error;
    }));
    this.count(refusal ? 'refusals' : 'answers');
    return refusal;
  }

  lua(action, around = (act) => act()) {
    const code = luaCode(action);
    this.luaQueue = this.luaQueue.then(() => around(
      () => this.call(code, action, async () => checkLuaAnswer(action, await this.evaluate(code)))));
    return this.luaQueue;
  }

  http(action, around = (act) => act()) {
    const path = httpPath(action);
    const signal = action.leavesAfter && AbortSignal.timeout(Math.ceil(action.leavesAfter * 1000));
    return around(() => this.call(path, action, async () => checkHttpAnswer(action, await this.ask(path, signal))));
  }
}

function act(host, random, way) {
  const actions = drawActions(random, host).filter((each) => (way === 'http' ? each.route : each.lua ?? each.code));
  const [action, other] = [random.pick(actions), random.pick(actions.filter(({disk}) => !disk))];
  // Or a stall would soon have every actor waiting for it, and none left to try the other calls.
  return host[way](random.between(0, 1) < 0.9 && host.faults.isStalled && action.disk ? other : action);
}

async function reopen(host) {
  host.reopenings++;
  await host.reopen(host);
  host.reopenings++;
}

/** The clock that the history follows, in milliseconds. Both are the kernel's own, and have no steps. */
function kernelMs({clock, pids}) {
  const [pid] = pids();
  return clock === 'wall' ? performance.now() : parseInt(readFileSync(`/proc/${pid}/task/${pid}/schedstat`)) / 1e6;
}

/** One freeze, hold or other such `act` at a time. */
const alone = (host, act) => (host.turn = Promise.resolve(host.turn).then(act));

/** The wall clock goes on through a fault, so a call that met one would bound it too loosely. */
const whileUndisturbed = (host, act) => alone(host, async () => {
  do await sleep(100); while (host.faults.isStalled && !host.hasFailed);
  // Waits for a CPU are counted with the next sample of CPU time, which a sleepy host takes seldom.
  await host.lua({lua: 'application.work'});
  return act();
});

/** It starts or stops at some moment of the call, so the clock before and after bounds what the history gains. */
async function switchHistory(host, way) {
  const verb = host.isRecording ? 'stop' : 'start';
  const action = {lua: `ljprof.history.${verb}`, route: `/profile/history/${verb}`, disk: verb === 'start'};
  if (verb === 'start' && way === 'lua' && host.program) action.options = host.historyOptions;
  // A history has no option for its engine, but takes the one that runs.
  const {engine} = host;
  if (verb === 'start' && engine === 'jit.profile') await host.lua({lua: 'ljprof.start', options: {engine}});
  // From Lua, one of nginx's workers would act alone.
  const call = () => host[host.program ? way : 'http'](action, async (act) => {
    const [before, refusal, after] = [kernelMs(host), await act(), kernelMs(host)];
    if (refusal && host.program) return;
    host.isRecording = verb === 'start';
    host.least += host.isRecording ? -after - SLACK_MS[host.clock] : before;
    host.most += host.isRecording ? -before + SLACK_MS[host.clock] : after;
  });
  await (host.clock === 'wall' ? whileUndisturbed(host, call) : call());
}

async function manage(host, random) {
  const [choice, way] = [random.pick(['switch', 'switch', 'reopen']), random.pick(['lua', 'http'])];
  if (choice === 'reopen') return reopen(host);
  if (host.isSteady) return;
  await switchHistory(host, way);
  // The engine sysprof runs only while the history does not.
  if (host.engine === 'sysprof') return;
  await sleep(random.between(0, 1000));
  if (!host.isRecording) await switchHistory(host, random.pick(['lua', 'http']));
}

const isWanted = ({name}) => !SKIPPED.includes(name);
const oneOf = (...faults) => (host, random) => random.pick(faults.filter(isWanted))?.(host, random);

/** What runs side by side on a host, and the longest pause between two of its turns, in seconds. */
const ACTORS = [
  [(host, random) => act(host, random, 'lua'), 1.5],
  [(host, random) => act(host, random, 'http'), 2],
  [(host, random) => act(host, random, 'http'), 2],
  [manage, 20],
  [(host, random) => alone(host, () => oneOf(freeze, hold, hold)(host, random)), 6],
  [oneOf(stall, fill), 16],
  [oneOf(step), 20],
];

async function runRound(host, round) {
  const end = performance.now() + SECONDS / ROUNDS * 1000;
  // Each stop widens the tolerance, so every other round has none. On Tarantool that is the first.
  const isSteady = round % 2 === Number(host.name === 'tarantool');
  Object.assign(host, {least: 0, most: 0, isRecording: false, isSteady});
  await host.lua({lua: 'ljprof.stop', disk: true});
  await switchHistory(host, 'lua');
  await Promise.all(ACTORS.map(async ([turn, pause], index) => {
    const random = seeded(`${host.name} ${round} ${index}`);
    for (;;) {
      await sleep(Math.min(random.pick([0, 1, 1]) * random.between(0, pause * 1000), end - performance.now()));
      if (performance.now() >= end - 1 || host.hasFailed) return;
      await turn(host, random);
    }
  }));
  if (!host.program) host.isRecording = true;
  if (host.isRecording) await switchHistory(host, 'http');
  assert.ok(!host.isRecording, 'the history cannot be stopped');
}

/** What the disk has refused of an earlier history is missing until the next try, so it waits for `least`. */
async function serverTotalMs(host, least) {
  for (let tries = 1; ; tries++, await sleep(1000)) {
    let answer;
    await host.watch('the whole history', true, async () => {
      answer = await host.ask('/profile/history?format=folded');
    });
    assert.equal(answer.status, 200, answer.text);
    host.history = answer.text;
    const total = foldedCount(answer.text) * host.historyOptions.interval;
    const warnings = answer.headers['ljprof-warnings'];
    host.note(`${total} ms, warnings: ${warnings}`);
    if ((total >= least && !warnings?.includes('gap')) || tries === 8) return total;
  }
}

async function torment(t, host) {
  let total = 0;
  for (let round = 1; round <= ROUNDS; round++) {
    await runRound(host, round);
    const gain = await serverTotalMs(host, total + host.least) - total;
    total += gain;
    // nginx's workers take their clocks with them, and what a broken disk has not let them write.
    if (!host.program) continue;
    const [least, most] = [Math.floor(host.least), Math.ceil(host.most)];
    const comparison = `round ${round}: the history gained ${gain} ms, and the ${host.clock} clock ${least} to ${most}`;
    assert.ok(least <= gain && gain <= most, comparison);
    t.diagnostic(`${host.name}: ${comparison}`);
  }
  // Tarantool cancels its fibers as it exits, which its own sysprof may not survive.
  if (host.engine === 'sysprof') await host.lua({lua: 'ljprof.stop'});
  await host.watch('exit', false, async () => {
    host.end(seeded(`${host.name} end`));
    assert.deepEqual(await host.exited, [0, null]);
  });
  assert.doesNotMatch(host.errors(), /exited (on signal|with code [^0])/);
  const {stdout, stderr} = await run(
    join(LJPROF_PREFIX, 'bin/ljprof'), ['convert', '-f', 'folded', host.historyOptions.dir, '-'], {maxBuffer: 1 << 30});
  const stored = foldedCount(stdout) * host.historyOptions.interval;
  t.diagnostic(`${host.name}: ${JSON.stringify(host.counts)}; ${total} ms in the history`);
  assert.equal(stored, total, `the directory has ${stored} ms, and the server had ${total}. ${stderr}`);
  assert.ok(total > 0 && host.counts.answers > host.counts.refusals, 'too little has happened');
  assert.ok(host.counts.holds > 0 || !isWanted(hold), 'no thread could be held: is ptrace forbidden?');
}

async function saveEvidence(host, error) {
  const directory = join(LJPROF_BUILD, 'chaos', `${SEED}-${host.name}`);
  console.error(`${host.name} failed: ${error.message}; ${host.ending ?? 'the host lives'}\nSee ${directory}`);
  mkdirSync(directory, {recursive: true});
  writeFileSync(join(directory, 'actions.txt'), `${host.notes.join('\n')}\n${error.stack}\n${host.errors()}`);
  writeFileSync(join(directory, 'history.folded'), host.history ?? '');
  await host.holding;
  const cores = readdirSync(host.directory).filter((name) => /^core\b/.test(name));
  const targets = [
    ...cores.map((name) => [host.executable, join(host.directory, name)]),
    ...(host.ending ? [] : host.pids()).map((pid) => ['-p', pid])];
  for (const [number, target] of targets.entries()) {
    const gdb = ['-nx', '-batch', '-iex', 'set debuginfod enabled off', '-ex', 'thread apply all backtrace', ...target];
    const {stdout, stderr} = await run('gdb', gdb, {timeout: 60000}).catch((failure) => failure);
    writeFileSync(join(directory, `stacks-${number}.txt`), stdout + stderr);
  }
  cpSync(host.disk, join(directory, 'disk'), {recursive: true, force: true});
}

async function testHost(t, kind) {
  const host = Object.assign(new Host(), kind, faultyMachine(t));
  host.historyOptions = {dir: join(host.disk, 'history'), clock: host.clock, interval: host.clock === 'cpu' ? 1 : 10};
  host.startCode = luaCode({lua: 'ljprof.history.start', options: host.historyOptions});
  Object.assign(host, await (host.program ? startInterpreter : startGroup)(t, host));
  host.executable = readlinkSync(`/proc/${host.pids()[0]}/exe`);
  host.exited.then((how) => {
    host.ending = `the host has ended with ${how[1] ?? how[0]}`;
    host.note(host.ending);
  });
  try {
    await torment(t, host);
  } catch (error) {
    host.hasFailed = true;
    await saveEvidence(host, error);
    // Before its directories are removed, which fails while it writes there.
    host.setFaults({isStalled: 0});
    for (const pid of host.ending ? [] : [host.child.pid, ...host.pids()]) signal(pid, 'SIGKILL');
    await host.exited;
    throw error;
  }
}

console.log(`LJPROF_CHAOS_SEED=${SEED}`);
test(`${SECONDS} s of chaos, seed ${SEED}`, {concurrency: true}, (t) => Promise.all(
  HOSTS.filter(isWanted).map((kind) => t.test(kind.name, (each) => testHost(each, kind)))));
