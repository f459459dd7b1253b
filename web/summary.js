// Sums up what is on screen, be it a profile or a part of one: its counters, states and warnings.

import {createKey, screenKey} from './paint.js';
import {comparesBytes, isRetained, knowsTime, selectSamples, timeOrigin, weighMemory} from './profile.js';
import {remember} from './remember.js';
import {STATE_GROUPS, countStates} from './states.js';
import {create, find, formatBytes, formatCount, formatForeign, formatSamples, formatShare, formatTime} from './text.js';
import {setText, showText} from './text.js';
import {describeLabels, parseRange, view, wantedLabels} from './view.js';

/** @typedef {import('./profile.js').Report} Report */
/** @typedef {import('./profile.js').Profile} Profile */
/** @typedef {Record<string, number>} Counts by state */

/** @param {Counts} counts */
const sumOf = (counts) => Object.values(counts).reduce((sum, count) => sum + count, 0);

/** @type {(counts: Counts) => void} */
const showStates = remember((counts) => {
  const groups = STATE_GROUPS
    .map((group) => ({...group, count: group.states.reduce((sum, state) => sum + counts[state], 0)}))
    .filter(({count}) => count > 0);
  find('#state-bar').replaceChildren(...groups.map(({kind, count}) => {
    const part = create('i', `kind-${kind}`);
    part.style.flexGrow = `${count}`;
    return part;
  }));
  find('#states').replaceChildren(...groups.map(({label, kind, states, count}) => {
    const key = createKey(kind, `${label} `, create('b', '', formatShare(count, sumOf(counts))));
    key.title = states.map((state) => `${state} ${formatCount(counts[state])}`).join(', ');
    return key;
  }));
}, () => [screenKey()]);

/** @type {(profile: Profile) => {counts: Counts, part: Report}} the report of the chosen range and labels */
const narrow = remember((profile) => {
  const {report} = profile;
  const range = parseRange(view.range);
  const counts = countStates(profile, selectSamples(profile, range, wantedLabels()));
  const [from, to] = (range ?? [0, Infinity]).map((time) => time - timeOrigin(profile));
  // A sample that comes late stands for several intervals.
  const samplesPerCount = report.samples / profile.samples.count.reduce((sum, count) => sum + count);
  const running = sumOf(counts) - counts.blocked - counts.idle - counts.parked;
  return {counts, part: {
    ...report,
    duration: Math.max(Math.min(to / 1000, report.duration) - Math.max(from / 1000, 0), 0),
    cpu_seconds: report.cpu_seconds && running * report.interval / 1000,
    samples: Math.round(sumOf(counts) * samplesPerCount),
  }};
}, () => [view.range, view.labels]);

/** @type {(profile: Profile) => string} */
const describeMemory = remember((profile) => {
  const {live, allocated, liveMin} = weighMemory(profile);
  const {report} = profile;
  if (comparesBytes(report)) return `${formatBytes(live)} ${isRetained(report) ? 'retained' : 'not freed'}`;
  const amount = live < liveMin ? `under ${formatBytes(liveMin)}` : formatBytes(live);
  return `${amount} live of ${formatBytes(allocated)} allocated`;
});

/** @param {Report} report */
function listCounters(report) {
  if (isRetained(report)) return [];
  return [
    ...knowsTime(report) ? [formatTime(report.duration * 1000)] : [],
    ...report.cpu_seconds > 0 ? [`${formatTime(report.cpu_seconds * 1000)} of CPU`] : [],
    report.type ? formatForeign(report.samples, report)
      : formatSamples(report.samples) + (report.clock === 'cpu' ? '' : ` of ${report.clock} time`),
  ];
}

/**
 * A single busy thread is in the counters already.
 *
 * @param {Report} report
 */
function describeThreads({threads, duration, cpu_seconds: sampled}) {
  const busy = threads.filter((thread) => thread.cpu_seconds > duration / 100);
  if (!busy[1] && !(busy[0]?.cpu_seconds > 2 * sampled)) return '';
  const shares = busy.map(({name, tid, cpu_seconds: used}) => `${name} (${tid}) ${formatShare(used, duration)}`);
  return `Of one core, by thread: ${shares.join(' · ')}`;
}

/**
 * @param {import('./library.js').Entry | undefined} entry
 * @param {boolean} isLive
 */
export function showSummary(entry, isLive) {
  find('#summary').hidden = !entry;
  find('#status').hidden = !isLive;
  if (!entry) return;
  const {report, profile} = entry;
  const narrowed = profile && narrow(profile);
  const isPart = narrowed && (view.range !== '' || view.labels !== '');
  setText('#counters', [
    ...listCounters(isPart ? narrowed.part : report),
    ...isPart && view.labels !== '' ? [describeLabels()] : [],
    ...profile?.memory && !isPart ? [describeMemory(profile)] : [],
  ].join(' · '));
  showText('#threads', isPart ? '' : describeThreads(report));
  find('#warnings').replaceChildren(...report.warnings.map((warning) => create('li', '', warning)));
  find('#state-bar').hidden = find('#states').hidden = isRetained(report);
  // The counts of memory are bytes, whose states would change with the measure.
  showStates(narrowed && !profile.memory
    ? narrowed.counts : {...report.vmstate, blocked: report.blocked, idle: report.idle, parked: report.parked});
}
