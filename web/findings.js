// What is wrong with the server, each finding with a link to its evidence.

import {attempt, isPending} from './actions.js';
import {getDiagnosis} from './api.js';
import {canRecord, listEntries} from './library.js';
import {remember} from './remember.js';
import {create, fillSelect, find, showText} from './text.js';
import {redraw} from './view.js';

/**
 * @typedef {object} Diagnosis
 * @property {{kind: string, summary: string, advice: string, evidence: string}[]} findings
 * @property {string[]} not_checked
 * @property {string[]} warnings
 * @property {number} seconds
 * @property {number} busy percent
 */

const VERB = 'diagnose';

/** @type {[query: string, label: string][]} */
const WATCHES = [
  ['seconds=10', 'the next 10 s'],
  ['seconds=60', 'the next minute'],
  ['seconds=10&snapshot=1', 'the next 10 s, with heap snapshots'],
];

/** @type {HTMLSelectElement} */
const subject = find('#findings-page select');

/** @type {Diagnosis | undefined} */
let diagnosis;
let hasAsked = false;
let endsAt = 0;

/** @returns {[query: string, label: string][]} */
function listSubjects() {
  /** @type {(entry: import('./library.js').Entry) => [string, string][]} */
  const subjectsOf = ({key, label, report}) => {
    if (key === 'history') return [canRecord() ? ['from=-300', 'the last 5 minutes'] : ['from=1', 'the history']];
    return /^\d+$/.test(key) && !report.view ? [[`id=${key}`, label]] : [];
  };
  return [...canRecord() ? WATCHES : [], ...listEntries().flatMap(subjectsOf)];
}

function diagnose() {
  const options = Object.fromEntries(new URLSearchParams(subject.value || listSubjects()[0]?.[0]));
  hasAsked = true;
  attempt(VERB, async () => {
    diagnosis = undefined;
    endsAt = Date.now() + 1000 * Number(options.seconds ?? 0);
    redraw();
    diagnosis = await getDiagnosis(options);
  });
}

/** @param {Diagnosis['findings'][number]} finding */
function createFinding({kind, summary, advice, evidence}) {
  // Only the fragment, so that a proxy's prefix stays.
  const link = Object.assign(create('a', '', 'See the evidence'), {href: evidence.slice(evidence.indexOf('#'))});
  return create('li', '', create('b', '', kind), create('div', '',
    create('p', '', summary), create('p', 'muted', advice, ' ', link)));
}

const showDiagnosis = remember((/** @type {Diagnosis | undefined} */ shown) => {
  const {findings = [], not_checked: gaps = [], warnings = []} = shown ?? {};
  find('#findings-list').replaceChildren(...findings.map(createFinding));
  find('#unchecked').replaceChildren(
    ...gaps.map((gap) => create('p', 'muted', `Not checked: ${gap}`)),
    ...warnings.map((warning) => create('p', 'warning', warning)));
});

function describeState() {
  const left = Math.ceil((endsAt - Date.now()) / 1000);
  if (isPending(VERB)) return left > 0 ? `Watching the server, for ${left} s more.` : 'Working it out.';
  if (!diagnosis || diagnosis.findings.length > 0) return '';
  const {seconds, busy} = diagnosis;
  return `No finding in ${seconds.toFixed(1)} s. The busiest Lua thread ran for ${busy.toFixed(0)}% of that time.`;
}

function show() {
  const subjects = listSubjects();
  fillSelect(subject, subjects, subjects.some(([query]) => query === subject.value) ? subject.value : subjects[0]?.[0]);
  find('#diagnose').setAttribute('aria-disabled', `${isPending(VERB)}`);
  showText('#findings-page .notice', describeState());
  showDiagnosis(diagnosis);
}

/** It does not wait for the answer, which would hold up the polls. */
async function load() {
  if (!hasAsked) diagnose();
}

/** @type {import('./navigation.js').Row} */
export const findingsView = {
  name: 'findings',
  label: 'Findings',
  title: 'What is wrong, at which line, and what to try',
  page: {element: find('#findings-page'), load, show, hasSavedData: () => listSubjects().length > 0},
};

find('#diagnose').addEventListener('click', diagnose);
