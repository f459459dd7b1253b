// Asks the server for news every second, and knows whether it answers.

import {Unauthorized, Unreachable} from './api.js';
import {listProfiles} from './library.js';
import {messageOf} from './text.js';
import {redraw} from './view.js';

const POLL_MS = 1000;
/** With the wait between polls, a server that hangs is reported within 3 s. */
const PATIENCE_MS = 1500;

/** `problem` is for the user; `polls` counts those that have ended. */
export const connection = {problem: '', isAnswering: true, needsToken: false, polls: 0};

/** @type {(() => Promise<void>) | undefined} */
let load;
let timer = 0;
let running = Promise.resolve();
/** @type {Promise<void> | undefined} */
let queued;

function reportSilence() {
  if (!connection.isAnswering) return;
  connection.isAnswering = false;
  connection.problem = 'The server does not answer yet. It may be suspended or overloaded; the page keeps waiting.';
  redraw();
}

async function poll() {
  queued = undefined;
  clearTimeout(timer);
  const patience = setTimeout(reportSilence, PATIENCE_MS);
  try {
    await listProfiles().finally(() => clearTimeout(patience));
    await load?.();
    Object.assign(connection, {problem: '', isAnswering: true, needsToken: false});
  } catch (error) {
    connection.needsToken = error instanceof Unauthorized;
    connection.isAnswering = !(error instanceof Unreachable);
    connection.problem = connection.isAnswering
      ? `Cannot load the profile: ${messageOf(error)}`
      : `${messageOf(error)}. Check that it runs and that your tunnel is up; the page keeps trying.`;
  }
  connection.polls++;
  redraw();
  if (!document.hidden && !connection.needsToken) timer = setTimeout(refresh, POLL_MS);
}

/**
 * One poll at a time, so that an old answer never replaces a newer one.
 *
 * @returns {Promise<void>} settles once the page shows an answer that is later than this call
 */
export function refresh() {
  if (load) running = queued ??= running.then(poll);
  return running;
}

/** @param {() => Promise<void>} loadView fetches what the open view shows */
export function startPolling(loadView) {
  load = loadView;
  document.addEventListener('visibilitychange', () => {
    if (!document.hidden) refresh();
  });
  refresh();
}
