// The switch that starts and stops what the open view looks at.

import {attempt, isPending} from './actions.js';
import {act} from './api.js';
import {findEntry, lookAt} from './library.js';
import {refresh} from './polling.js';
import {find, showText} from './text.js';

/**
 * @typedef {object} Source
 * @property {string} name as in the routes `profile/NAME/start` and `profile/NAME/stop`
 * @property {import('./api.js').Options} [options] of a start
 * @property {() => boolean} isOn
 * @property {() => boolean} hasData
 * @property {boolean} [resumes] otherwise a start erases the data
 * @property {() => void} [onSwitch] comes before the poll that shows the change
 * @property {() => void} [onStart]
 */

/** @type {HTMLSelectElement} */
const clock = find('#source select');
const button = find('#source button');

/** @type {Source | undefined} */
let shown;

/** Until the user chooses a clock, the history goes on with the one that it had. */
let isClockChosen = false;
clock.addEventListener('change', () => { isClockChosen = true; });

/**
 * A source that the server lists among its profiles.
 *
 * @param {string} name
 * @returns {Source}
 */
export const keptSource = (name) => ({
  name,
  resumes: true,
  isOn: () => Boolean(findEntry(name)?.report.running),
  hasData: () => Boolean(findEntry(name)?.report.samples),
  onStart: () => lookAt(name),
});

/** @param {Source} source */
const verbFor = ({name}) => `switch the ${name}`;

/**
 * @param {Source | undefined} source
 * @param {HTMLElement} place of the switch
 */
export function showSource(source, place) {
  shown = source;
  if (find('#source').parentElement !== place) place.append(find('#source'));
  find('#source').hidden = !source;
  if (!source) return;
  const isOn = source.isOn();
  showText('#source span', isOn ? 'Sampling is on.' : `Sampling is ${source.hasData() ? 'stopped' : 'off'}.`);
  clock.hidden = isOn || source.name !== 'history';
  if (!isClockChosen) clock.value = findEntry('history')?.report.clock ?? clock.value;
  showText('#source button', isOn ? 'Stop sampling' : 'Start sampling');
  button.setAttribute('aria-disabled', `${isPending(verbFor(source))}`);
}

/** @param {Source} source */
async function flip({name, options, isOn, hasData, resumes, onSwitch, onStart}) {
  const starts = !isOn();
  if (starts && !resumes && hasData() && !confirm(`Starting again erases what is kept of the ${name}. Start?`)) return;
  const settings = clock.hidden || !isClockChosen ? options : {clock: clock.value};
  await (starts ? act(`${name}/start`, settings) : act(`${name}/stop`));
  isClockChosen = false;
  onSwitch?.();
  await refresh();
  if (starts) onStart?.();
}

button.addEventListener('click', () => {
  const source = shown;
  if (source) attempt(verbFor(source), () => flip(source));
});
