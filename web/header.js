// What the header has on a saved page too: which process this is, and opening a file.

import {attempt} from './actions.js';
import {FILE_MIB_MAX, canRecord, isSavedPage, lookAt, openFile} from './library.js';
import {connection} from './polling.js';
import {find, setText} from './text.js';

/** @type {HTMLInputElement} */
const picker = find('#picker');

/** @param {import('./profile.js').Report} report the latest */
export function showHeader({hostname, pid, workers, running}) {
  const who = workers && workers.length > 1 ? `${workers.length} workers` : `pid ${pid}`;
  const process = pid > 0 ? `${hostname} · ${who}` : '';
  setText('#process', process);
  setText('title', `${running && canRecord() && connection.isAnswering ? '● ' : ''}ljprof ${process}`);
  find('#open').hidden = isSavedPage;
}

/** @param {File | undefined} file */
function open(file) {
  if (file) attempt(`open ${file.name}`, async () => lookAt(await openFile(file)));
}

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
