// Shows a report: its counters, the states of the VM, warnings and downloads.

import {routeUrl} from './api.js';
import {create, createKey, find, formatCount, formatShare, formatTime} from './text.js';

/** @typedef {import('./profile.js').Report} Report */

/** @type {{label: string, kind: import('./profile.js').Kind, states: string[]}[]} */
const STATE_GROUPS = [
  {label: 'Interpreted', kind: 'lua', states: ['LFUNC']},
  {label: 'Compiled', kind: 'compiled', states: ['TRACE']},
  {label: 'Built-in', kind: 'builtin', states: ['FFUNC']},
  {label: 'C function', kind: 'native', states: ['CFUNC']},
  {label: 'GC', kind: 'gc', states: ['GC']},
  {label: 'JIT compiler and exits', kind: 'jit', states: ['RECORD', 'OPT', 'ASM', 'EXIT']},
  {label: 'Entering or outside Lua', kind: 'other', states: ['INTERP']},
];

/** @param {Report} report */
function showStates({vmstate, samples}) {
  const groups = STATE_GROUPS
    .map((group) => ({...group, count: group.states.reduce((sum, state) => sum + vmstate[state], 0)}))
    .filter(({count}) => count > 0);
  find('#state-bar').replaceChildren(...groups.map(({kind, count}) => {
    const part = create('i', `kind-${kind}`);
    part.style.flexGrow = `${count}`;
    return part;
  }));
  find('#states').replaceChildren(...groups.map(({label, kind, states, count}) => {
    const key = createKey(kind, `${label} `, create('b', '', formatShare(count, samples)));
    key.title = states.map((state) => `${state} ${formatCount(vmstate[state])}`).join(', ');
    return key;
  }));
}

/** @param {Report} report */
function showDownloads({id, downloads = {}}) {
  const list = find('#downloads');
  // New links would take away the keyboard's focus, or a click in progress.
  if (list.dataset.id === `${id}`) return;
  list.dataset.id = `${id}`;
  list.replaceChildren(create('span', 'muted', 'Download'), ...Object.keys(downloads).map((format) => {
    const link = create('a', '', format);
    link.href = routeUrl('download', {format, id});
    link.download = '';
    return link;
  }));
}

/** @param {Report} report */
export function showSummary(report) {
  const process = `${report.hostname} · pid ${report.pid}`;
  find('#process').textContent = process;
  document.title = `${report.running ? '● ' : ''}ljprof · ${process}`;
  find('#summary').hidden = report.id === 0;
  if (report.id === 0) return;
  find('#status').textContent = report.running ? 'Recording' : `Profile ${report.id}`;
  find('#status').classList.toggle('live', report.running);
  find('#counters').textContent = [
    `${formatTime(report.duration * 1000)} from ${new Date(report.started).toLocaleTimeString()}`,
    `${formatTime(report.cpu_seconds * 1000)} of CPU`,
    `${formatCount(report.samples)} ${report.samples === 1 ? 'sample' : 'samples'}`,
  ].join(' · ');
  find('#warnings').replaceChildren(...report.warnings.map((warning) => create('li', '', warning)));
  showStates(report);
  showDownloads(report);
}
