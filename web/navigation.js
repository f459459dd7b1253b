// The views, and the tabs that lead to them. Looking at a view leaves the sources as they are.

import {compilerPage, compilerSource} from './compiler.js';
import {canRecord, findEntry, keyOf, latestReport, lookAt} from './library.js';
import {memoryViewOf} from './memory_views.js';
import {forgetMoment} from './moments.js';
import {refresh} from './polling.js';
import {profilePage} from './profile_page.js';
import {keptSource, showSource} from './source.js';
import {create, find} from './text.js';
import {openView, view} from './view.js';

/**
 * @typedef {object} Page
 * @property {HTMLElement} element is put into `main`, and is visible while the page is open
 * @property {() => Promise<void>} load fetches its data, when it opens and at each poll
 * @property {() => void} show draws it, from `view` and that data alone
 * @property {() => boolean} [hasSavedData] keeps its tab where nothing can be recorded
 */

/**
 * @typedef {object} Row
 * @property {string} name `#view=name` opens it, and its tab has this id
 * @property {string} label
 * @property {string} title
 * @property {Page} page
 * @property {string} [profile] for the views that share the profile's page, the `id` that opens it instead
 * @property {import('./source.js').Source} [source] gets a switch above the page
 */

/** @type {Row[]} */
const VIEWS = [
  {name: 'profiles', label: 'Profile', title: 'Recordings and files', page: profilePage, profile: 'latest'},
  {name: 'history', label: 'History', title: 'The recent past, to look back at a spike', page: profilePage,
    profile: 'history', source: keptSource('history')},
  {name: 'heap', label: 'Memory', title: 'Which memory it is, who allocates it and who holds it', page: profilePage,
    profile: 'heap', source: keptSource('heap')},
  {name: 'parked', label: 'Parked', title: 'Where each fiber or request waits now', page: profilePage,
    profile: 'parked'},
  {name: 'compiler', label: 'Compiler', title: 'What is not compiled, and why', page: compilerPage,
    source: compilerSource},
];

/** @param {Row} row */
function addTab({name, label, title, page, profile}) {
  const tab = Object.assign(create('button', '', label), {id: name, title});
  tab.addEventListener('click', () => (profile ? lookAt(profile) : openView({view: name})));
  find('#views').append(tab);
  find('main').append(page.element);
  return tab;
}

const tabs = VIEWS.map(addTab);

/**
 * For a view that needs a server, which a saved page goes without.
 *
 * @param {Row} row
 * @param {string} next the name of the view whose tab follows
 */
export function addView(row, next) {
  VIEWS.push(row);
  tabs.push(addTab(row));
  find(`#${next}`).before(find(`#${row.name}`));
}

find('#parked').addEventListener('click', () => {
  forgetMoment();
  refresh();
});

export function currentView() {
  const key = memoryViewOf(view.id) ? 'heap' : keyOf(view.id);
  return VIEWS.find(({name, profile}) => (view.view ? name === view.view : profile === key)) ?? VIEWS[0];
}

/** @type {Record<string, import('./source.js').Source | undefined>} where it is not that of the tab */
const MEMORY_SOURCES = {
  retained: undefined,
  native: {...keptSource('heap'), options: {native: 'true'}, onStart: undefined},
};

export function showCurrentView() {
  const current = currentView();
  VIEWS.forEach(({page, profile, source}, i) => {
    tabs[i].hidden = !canRecord() && !(profile ? findEntry(profile) : page.hasSavedData?.());
    tabs[i].setAttribute('aria-current', VIEWS[i] === current ? 'page' : 'false');
    tabs[i].classList.toggle('on', canRecord() && Boolean(source ? source.isOn() : i === 0 && latestReport()?.running));
    page.element.hidden = page !== current.page;
  });
  const part = memoryViewOf(view.id) ?? '';
  const source = part in MEMORY_SOURCES ? MEMORY_SOURCES[part] : current.source;
  showSource(canRecord() ? source : undefined, find(current.name === 'heap' ? '#memory-view' : '#source-place'));
  current.page.show();
}
