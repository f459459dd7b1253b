// The list of slow requests. A click opens one's flame graph.

import {getRequests} from './api.js';
import {findEntry, lookAt} from './library.js';
import {remember} from './remember.js';
import {keptSource} from './source.js';
import {create, find, formatTime, refill, showText} from './text.js';

/** @typedef {import('./api.js').SlowRequest} SlowRequest */

/** @type {SlowRequest[]} */
let requests = [];

/** @param {SlowRequest} request */
function createRow({id, started, duration, running, labels}) {
  const name = Object.entries(labels).sort().map(([key, value]) => `${key}: ${value}`).join(', ') || `Request ${id}`;
  const opener = Object.assign(create('button', 'link', name), {value: `${id}`, title: name});
  opener.addEventListener('click', () => lookAt(`request-${id}`));
  const when = running ? 'still running' : new Date(started).toLocaleTimeString();
  return create('tr', '', ...[formatTime(duration * 1000), when, opener].map((content) => create('td', '', content)));
}

const showRows = remember(
  () => refill(find('#requests-page tbody'), requests.map(createRow)), () => [JSON.stringify(requests)]);

function show() {
  const advice = findEntry('requests')?.report.running
    ? 'No request has been slow yet.' : 'Start sampling to keep the stacks of requests that take over 100 ms.';
  showText('#requests-page .notice', requests.length === 0 ? advice : '');
  find('#requests-list').hidden = requests.length === 0;
  showRows();
}

async function load() {
  requests = findEntry('requests') ? await getRequests() : [];
}

/** @type {import('./navigation.js').Row} */
export const requestsView = {
  name: 'requests',
  label: 'Requests',
  title: 'The slowest requests',
  page: {element: find('#requests-page'), load, show},
  source: {...keptSource('requests'), onStart: undefined},
};

find('#all-requests').addEventListener('click', () => lookAt('requests'));
