// What the user asks of the server: start, stop, the current stack, opening a file, and the token.

import * as api from './api.js';
import {FILE_MIB_MAX, findEntry, latestReport, openFile} from './library.js';
import {attempt, find, showText} from './text.js';
import {setView, view} from './view.js';

/** @type {HTMLButtonElement} */
const toggle = find('#toggle');
/** @type {HTMLSelectElement} */
const mode = find('[name=mode]');
/** @type {HTMLSelectElement} */
const clock = find('[name=clock]');
/** @type {HTMLInputElement} */
const interval = find('[name=interval]');
/** @type {HTMLInputElement} */
const picker = find('#picker');
/** @type {HTMLInputElement} */
const token = find('#token input');
/** @type {HTMLDialogElement} */
const stackDialog = find('#stack');

const ALWAYS_ON = ['history', 'heap'];

/** @param {string} name */
const isOn = (name) => Boolean(findEntry(name)?.report.running);

/** @param {import('./profile.js').Report} report the latest */
export function showControls({running, ...report}) {
  toggle.textContent = running ? 'Stop' : 'Start';
  toggle.classList.toggle('stop', running);
  toggle.disabled = false;
  mode.disabled = clock.disabled = interval.disabled = running;
  for (const name of ALWAYS_ON) find(`#${name}`).setAttribute('aria-pressed', `${isOn(name)}`);
  if (running) {
    mode.value = report.mode;
    clock.value = report.clock;
    interval.value = `${report.interval}`;
  }
}

/** @param {boolean} isNeeded */
export function askForToken(isNeeded) {
  const wasHidden = find('#token').hidden;
  find('#token').hidden = !isNeeded;
  showText('#token [role=alert]', isNeeded && api.getToken() ? 'The server refused that token.' : '');
  if (isNeeded && wasHidden) token.focus();
}

async function start() {
  await api.act('start', {mode: mode.value, clock: clock.value, interval: interval.value.trim()});
  setView({id: '', range: '', zoom: ''});
}

/**
 * One that is running is shown first, so that a stray click stops nothing.
 *
 * @param {string} name
 */
async function switchAlwaysOn(name) {
  if (!isOn(name)) await api.act(`${name}/start`, name === 'history' ? {clock: clock.value} : {});
  else if (findEntry(view.id)?.key === name && confirm(`Stop sampling the ${name}?`)) await api.act(`${name}/stop`);
  if (view.id !== name) setView({id: name, range: '', zoom: ''});
}

async function showStack() {
  try {
    find('#stack pre').textContent = await api.getStack();
  } catch (error) {
    stackDialog.close();
    throw error;
  }
  find('#stack time').textContent = new Date().toLocaleTimeString();
  if (!stackDialog.open) stackDialog.showModal();
}

/** @param {File | undefined} file */
function open(file) {
  if (file) attempt(`open ${file.name}`, async () => setView({id: await openFile(file), range: '', zoom: ''}));
}

/** @param {() => void} refresh called when the server has news */
export function connectControls(refresh) {
  find('#control').addEventListener('submit', async (event) => {
    event.preventDefault();
    await (latestReport()?.running ? attempt('stop', () => api.act('stop')) : attempt('start', start));
    refresh();
  });
  for (const name of ALWAYS_ON) {
    find(`#${name}`).addEventListener('click', async () => {
      await attempt(`switch the ${name}`, () => switchAlwaysOn(name));
      refresh();
    });
  }
  find('#token').addEventListener('submit', (event) => {
    event.preventDefault();
    api.setToken(token.value.trim());
    token.value = '';
    refresh();
  });
}

for (const button of ['#show-stack', '#stack-again']) {
  find(button).addEventListener('click', () => attempt('get the stack', showStack));
}
find('#stack-close').addEventListener('click', () => stackDialog.close());

find('#open').title = find('#drop').textContent = `A pprof, sysprof or folded file of at most ${FILE_MIB_MAX} MiB`;
find('#open').addEventListener('click', () => picker.click());
picker.addEventListener('change', () => {
  open(picker.files?.[0]);
  picker.value = '';
});
addEventListener('dragover', (event) => {
  if (!event.dataTransfer?.types.includes('Files')) return;
  event.preventDefault();
  find('#drop').hidden = false;
});
find('#drop').addEventListener('dragleave', () => {
  find('#drop').hidden = true;
});
addEventListener('drop', (event) => {
  const file = event.dataTransfer?.files[0];
  if (file) event.preventDefault();
  find('#drop').hidden = true;
  open(file);
});
