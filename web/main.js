// Draws the whole page from the view and from what the server last said, whenever either changes.

import {showAlerts} from './actions.js';
import {showControls} from './control.js';
import {findingsView} from './findings.js';
import {showHeader} from './header.js';
import {canRecord, isSavedPage, latestReport, pinView} from './library.js';
import {addView, currentView, showCurrentView} from './navigation.js';
import {onScreenChange} from './paint.js';
import {refresh, startPolling} from './polling.js';
import {remember} from './remember.js';
import {requestsView} from './requests_page.js';
import {find} from './text.js';
import {amendView, onRedraw, view} from './view.js';

const loadWhatOpens = remember(refresh, () => [view.view, view.id, view.base]);

/**
 * Where drawing takes away the control that has the keyboard's focus, the `data-focus` around it names the heir.
 *
 * @param {() => void} draw
 */
function keepingFocus(draw) {
  const heir = document.activeElement?.closest('[data-focus]')?.getAttribute('data-focus');
  draw();
  const focused = document.activeElement;
  if (heir && (focused === document.body || focused?.closest('[hidden]'))) find(heir).focus({preventScroll: true});
}

let isBare = location.hash === '';

/** Whoever has recorded a profile, or has opened a file, comes to see that. */
function chooseOpening() {
  if (!isBare || !latestReport()) return;
  isBare = false;
  if (canRecord() && latestReport()?.id === 0 && view.id === '') amendView({view: 'findings'});
}

function render() {
  chooseOpening();
  pinView();
  showAlerts();
  if (!isSavedPage) showControls();
  const latest = latestReport();
  if (!latest) return;
  showHeader(latest);
  keepingFocus(showCurrentView);
  loadWhatOpens();
}

// By the second click of a double one, the first has changed what is under the pointer.
addEventListener('click', (event) => {
  if (event.detail < 2 || !(event.target instanceof Element) || !event.target.closest('button, canvas')) return;
  event.preventDefault();
  event.stopPropagation();
}, {capture: true});

onScreenChange(render);
onRedraw(render);
if (isSavedPage) {
  render();
} else {
  addView(findingsView, 'profiles');
  addView(requestsView, 'parked');
  startPolling(() => currentView().page.load());
}
