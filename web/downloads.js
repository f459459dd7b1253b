// The links that save the profile on screen.

import {attempt} from './actions.js';
import {download, getToken, profileUrl} from './api.js';
import {comparesBytes, isRetained} from './profile.js';
import {create, find, showText} from './text.js';
import {parseRange, view} from './view.js';

const list = find('#formats');

/** @param {string} format */
function createLink(format) {
  const link = Object.assign(create('a', '', format), {download: ''});
  link.addEventListener('click', (event) => {
    // A plain link sends no token, and would swallow the refusal of a snapshot, or of a range that has aged out.
    if (!getToken() && !/&(from=|view=retained)/.test(link.href)) return;
    event.preventDefault();
    attempt(`download ${format}`, () => download(link.href));
  });
  return link;
}

/** @param {import('./profile.js').Report | undefined} report */
export function showDownloads(report) {
  find('#downloads').hidden = !report?.downloads;
  if (!report?.downloads) return;
  const formats = Object.keys(report.downloads);
  // New links would take away the keyboard's focus, or a click in progress.
  if (list.textContent !== formats.join('')) list.replaceChildren(...formats.map(createLink));
  const range = parseRange(view.range);
  const isCut = range && report.origin === 'history';
  let part = isCut ? `&from=${range[0] / 1000}&to=${range[1] / 1000}` : '';
  if (report.view && view.measure && !comparesBytes(report)) part = `&view=${encodeURIComponent(view.measure)}`;
  // The server keeps no snapshot.
  const what = report.origin === 'heap' && isRetained(report)
    ? ' a new snapshot' : range && (isCut ? ' the range' : ' all');
  showText('#downloads .muted', `Download${what ?? ''}`);
  list.querySelectorAll('a').forEach((link, i) => {
    link.href = profileUrl(report, formats[i]) + part;
  });
}
