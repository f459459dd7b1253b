// Does what the user asks for, one thing of a kind at a time, and tells what went wrong.

import {latestReport, listEntries, lostRecording} from './library.js';
import {connection} from './polling.js';
import {find, messageOf, showText} from './text.js';
import {redraw, view} from './view.js';

/** @type {Set<string>} */
const pending = new Set();

/** @type {{text: string, poll: number, circumstances?: string} | null} */
let refusal = null;

/** @param {string} verb */
export const isPending = (verb) => pending.has(verb);

/**
 * @param {string} verb as in "Cannot start"
 * @param {() => Promise<unknown>} action
 */
export async function attempt(verb, action) {
  if (pending.has(verb)) return;
  pending.add(verb);
  refusal = null;
  redraw();
  try {
    await action();
  } catch (error) {
    refusal = {text: `Cannot ${verb}: ${messageOf(error)}`, poll: connection.polls};
  }
  pending.delete(verb);
  redraw();
}

export function dismissRefusal() {
  if (!refusal) return;
  refusal = null;
  redraw();
}

/** A refusal stands until something changes that may have caused it, counted from the poll after it. */
function expireRefusal() {
  if (!refusal || refusal.poll === connection.polls) return;
  const running = listEntries().filter(({report}) => report.running && report.origin !== 'scrape');
  const now = JSON.stringify([view.view, view.id, view.range, connection.isAnswering, running.map(({key}) => key)]);
  if ((refusal.circumstances ??= now) !== now) refusal = null;
}

export function showAlerts() {
  expireRefusal();
  showText('#outage', connection.needsToken ? '' : connection.problem);
  find('#refusal').hidden = !refusal;
  showText('#refusal span', refusal?.text);
  // Where that recording is what is open, the view itself says so.
  find('#lost').hidden = ['', view.id].includes(lostRecording()) || latestReport()?.id !== 0;
}

find('#refusal button').addEventListener('click', dismissRefusal);
