// What the header has with a server: recording and the current stack; and the token.

import {attempt, dismissRefusal, isPending} from './actions.js';
import {act, getStack, getToken, setToken} from './api.js';
import {canRecord, latestReport, lookAt} from './library.js';
import {connection, refresh} from './polling.js';
import {find, setText, showText} from './text.js';

/** @type {HTMLButtonElement} */
const toggle = find('#toggle');
/** @type {HTMLSelectElement} */
const mode = find('[name=mode]');
/** @type {HTMLSelectElement} */
const clock = find('[name=clock]');
/** @type {HTMLInputElement} */
const interval = find('[name=interval]');
/** @type {HTMLInputElement} */
const token = find('#token input');
/** @type {HTMLDialogElement} */
const stackDialog = find('#stack');

/** @param {import('./profile.js').Report} report the latest */
function showRecorder({running, ...report}) {
  const progress = (isPending('start') && 'Starting…') || (isPending('stop') && 'Stopping…');
  setText('#toggle', progress || (running ? 'Stop' : 'Start'));
  toggle.classList.toggle('stop', running);
  toggle.disabled = false;
  // A disabled button would lose the keyboard's focus.
  toggle.setAttribute('aria-disabled', `${Boolean(progress)}`);
  mode.disabled = clock.disabled = interval.disabled = running;
  if (running) {
    mode.value = report.mode;
    clock.value = report.clock;
    interval.value = `${report.interval}`;
  }
}

/** @param {boolean} isNeeded */
function askForToken(isNeeded) {
  const wasHidden = find('#token').hidden;
  find('#token').hidden = !isNeeded;
  showText('#token [role=alert]', isNeeded && getToken() ? 'The server refused that token.' : '');
  if (isNeeded && wasHidden) token.focus();
}

export function showControls() {
  askForToken(connection.needsToken);
  const latest = latestReport();
  if (!latest) return;
  find('#control').hidden = find('#show-stack').hidden = !canRecord();
  showRecorder(latest);
}

/**
 * Then shows that profile, whatever was on screen.
 *
 * @param {'start' | 'stop'} verb
 */
async function record(verb) {
  const options = {mode: mode.value, clock: clock.value, interval: interval.value.trim()};
  const {id} = await act(verb, verb === 'start' ? options : {});
  await refresh();
  lookAt(`${id}`);
}

async function showStack() {
  try {
    find('#stack pre').textContent = await getStack();
  } catch (error) {
    stackDialog.close();
    throw error;
  }
  find('#stack time').textContent = new Date().toLocaleTimeString();
  if (!stackDialog.open) stackDialog.showModal();
}

find('#control').addEventListener('submit', (event) => {
  event.preventDefault();
  const verb = latestReport()?.running ? 'stop' : 'start';
  if (!isPending('start') && !isPending('stop')) attempt(verb, () => record(verb));
});
find('#control').addEventListener('input', dismissRefusal);
find('#token').addEventListener('submit', (event) => {
  event.preventDefault();
  setToken(token.value.trim());
  token.value = '';
  refresh();
});

for (const button of ['#show-stack', '#stack-again']) {
  find(button).addEventListener('click', () => attempt('get the stack', showStack));
}
find('#stack-close').addEventListener('click', () => stackDialog.close());
