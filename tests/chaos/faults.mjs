// What the machine does to a host. Each function brings one fault, and lifts it.
import assert from 'node:assert/strict';
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {mkdirSync, readdirSync, readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {setTimeout as sleep} from 'node:timers/promises';

import {scratchDirectory} from '../http/host.mjs';

const {LJPROF_BUILD, LJPROF_PREFIX} = process.env;

/** A `disk`, which is a directory, and a wall clock for a host that is started with `env`. */
export function faultyMachine(t) {
  const directory = scratchDirectory(t);
  const [disk, file] = [join(directory, 'disk'), join(directory, 'faults')];
  mkdirSync(disk);
  const faults = {isStalled: 0, isFull: 0, stepSeconds: 0};
  const write = (flag) => writeFileSync(file, Int32Array.from(Object.values(faults)), {flag});
  write('w');
  const LD_PRELOAD = `${LJPROF_PREFIX}/lib/lua/5.1/ljprof/malloc.so ${LJPROF_BUILD}/lib/faults.so`;
  return {
    disk,
    faults,
    env: {LD_PRELOAD, FAULTS_DIRECTORY: disk, FAULTS_FILE: file},
    setFaults(changes) {
      Object.assign(faults, changes);
      write('r+');
    },
  };
}

/** Undefined if the process or the thread has ended meanwhile. */
function unlessGone(act) {
  try {
    return act();
  } catch (error) {
    if (!['ENOENT', 'ESRCH'].includes(error.code)) throw error;
  }
}

export const signal = (pid, name) => unlessGone(() => process.kill(pid, name));

/** Long ones pass the timeouts of a second or two that the module has. */
const drawSeconds = ({pick, between}) => pick([between(0.01, 0.3), between(1, 3)]);

export async function freeze(host, random) {
  const [pid, seconds] = [random.pick(host.pids()), drawSeconds(random)];
  host.note(`freeze ${pid} for ${seconds} s`);
  if (!pid || !signal(pid, 'SIGSTOP')) return;
  await sleep(seconds * 1000);
  signal(pid, 'SIGCONT');
}

export async function hold(host, random) {
  const [pid, seconds] = [random.pick(host.pids()), drawSeconds(random)];
  const threads = (unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? [])
    .map((tid) => ({tid, name: unlessGone(() => readFileSync(`/proc/${pid}/task/${tid}/comm`, 'utf8').trim())}))
    .filter(({tid, name}) => Number(tid) === pid || name?.startsWith('ljprof-'));
  const [thread, calls] = [random.pick(threads), Math.floor(random.between(0, 40))];
  if (!thread) return;
  host.note(`hold ${thread.name} ${thread.tid} for ${seconds} s after ${calls} stops`);
  const holder = spawn(join(LJPROF_BUILD, 'bin/hold'), [thread.tid, calls, Math.ceil(seconds * 1000)]);
  const [status] = await (host.holding = once(holder, 'exit'));
  if (status === 0) host.count('holds');
  else assert.equal(status, 3, 'hold has failed, and not because the thread has ended');
}

/** Up to two rounds of the history's writing. A stall also outlasts every call that has no business with the disk. */
async function breakDisk(host, fault, seconds) {
  host.note(`disk ${fault} for ${seconds} s`);
  host.setFaults({[fault]: 1});
  await sleep(seconds * 1000);
  if (fault === 'isStalled') await Promise.all(host.disklessCalls);
  host.setFaults({[fault]: 0});
  host.note('disk sound');
}

export const stall = (host, {between}) => breakDisk(host, 'isStalled', between(1, 10));
export const fill = (host, {between}) => breakDisk(host, 'isFull', between(1, 10));

/** Always far less than the week that the history keeps. */
export function step(host, {pick, between}) {
  const stepSeconds = Math.round(between(-1, 1) * pick([3, 60, 7200]));
  host.note(`clock off by ${stepSeconds} s`);
  host.setFaults({stepSeconds});
}
