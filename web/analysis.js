// Turns a profile and the view into the strip, the graph and the tables, redoing only what changed.

import {showDetails} from './details.js';
import {heaviestPath, hottestLuaFunction, sumByFunction} from './functions.js';
import {showGraph} from './graph.js';
import {groupByLabel} from './grouping.js';
import {listKeys, showLabels} from './labels.js';
import {clockWarning} from './matching.js';
import {comparesBytes, timeOrigin, weighMemory} from './profile.js';
import {remember} from './remember.js';
import {searchText} from './search.js';
import {Stacks} from './stacks.js';
import {buildTimeline, showStrip} from './strip.js';
import {markSelected, showTable, sortFunctions} from './table.js';
import {createName, find, formatBytes, formatShare, setText, showText} from './text.js';
import {CallNode} from './tree.js';
import {describeLabels, parseRange, setView, view, wantedLabels} from './view.js';

/** @typedef {import('./profile.js').Profile} Profile */

/** @type {(profile: Profile, base: Profile | null, groupKey: string) => Stacks} */
function selectStacks(profile, base, groupKey) {
  /** @param {Profile} source */
  const group = (source) => (groupKey ? groupByLabel(source, groupKey) : source);
  const part = {profile: group(profile), range: parseRange(view.range)};
  const baseline = base && {profile: base === profile ? part.profile : group(base), range: parseRange(view.baseRange)};
  return new Stacks(part, baseline, {
    hideNative: view.hideNative !== '', showsAll: view.native !== '', labels: wantedLabels(),
    isGrouped: groupKey !== '', measure: view.measure,
  });
}

/** @type {(stacks: Stacks, order: string) => CallNode} */
const plantTree = (stacks, order) => new CallNode(stacks, order === 'callees');

/** @param {Stacks} stacks */
function showHottest(stacks) {
  const hottest = hottestLuaFunction(stacks);
  find('#hottest').hidden = !hottest;
  if (!hottest) return undefined;
  const name = stacks.names[hottest.id];
  const button = find('#hottest button');
  button.replaceChildren(createName(name));
  button.onclick = () => setView({
    selected: name,
    zoom: view.order === 'callees' ? name : heaviestPath(stacks, hottest.id).join('\n'),
  });
  find('#hottest span').textContent = stacks.profile.memory ? 'Most bytes:' : 'Hottest Lua function:';
  find('#hottest > .muted').hidden = Boolean(stacks.profile.memory);
  find('#hottest strong').textContent = formatShare(hottest.weight, stacks.total[0]);
  return hottest.id;
}

/**
 * @param {Profile} profile
 * @returns {string} empty unless the live bytes are asked for, and too few for shares to mean anything
 */
function explainLittleLive(profile) {
  if (!profile.memory || comparesBytes(profile.report) || (view.measure || profile.report.view) !== 'live') return '';
  const {live, allocated, liveMin} = weighMemory(profile);
  if (live > 0 && live >= liveMin) return '';
  return `Almost nothing is live: under ${formatBytes(liveMin)} of the ${formatBytes(allocated)} that Lua has ` +
    'allocated. Choose “Allocated” to see the garbage.';
}

/** @param {Profile} profile */
function explainGap(profile) {
  const range = parseRange(view.range);
  if (range && range[1] <= timeOrigin(profile)) return 'This range is gone from the history.';
  if (view.labels !== '') return 'No samples have these labels. Click a chosen label to let go of it.';
  if (!range && comparesBytes(profile.report)) return 'All the sampled memory has been freed.';
  return 'No samples in this range. Drag over another part of the strip.';
}

/**
 * @param {Profile} profile
 * @param {Profile} base
 * @returns {string} empty if the two can be compared
 */
function explainMismatch(profile, base) {
  if (Boolean(base.memory) !== Boolean(profile.memory)) return 'Memory cannot be compared with time.';
  const [before, after] = [base.report, profile.report];
  if ((comparesBytes(before) || comparesBytes(after)) && before.view !== after.view) {
    return `The baseline is of ${before.view} memory, which cannot be compared with ${after.view} memory.`;
  }
  return base.report.type === profile.report.type ? '' : 'The baseline measures something else.';
}

/**
 * @param {Stacks} stacks
 * @param {Profile} base
 */
function warnOfBaseline(stacks, base) {
  if (stacks.hasBaseline) return clockWarning(base.report, stacks.profile.report);
  const lack = view.labels === '' ? 'no samples' : `no samples of ${describeLabels()}`;
  return `The baseline has ${lack}${view.baseRange && ' in its range'}, so nothing is compared.`;
}

/**
 * @param {Stacks} stacks
 * @param {import('./functions.js').Sums} sums
 * @param {number} id
 * @returns {string} empty if the function has samples on screen
 */
function explainAbsence({kinds, names, isRetained}, {total, baseTotal}, id) {
  if (total[id] > 0) return '';
  if (baseTotal[id] > 0) return 'It is only in the baseline.';
  if (isRetained) return 'It holds nothing in this selection.';
  if (names[id] === '[compiled]') return 'It counts as the self time of Lua functions; see the column Compiled.';
  if (kinds[id] === 'native' && view.hideNative) return 'It is hidden. Untick “Hide C frames” to see it.';
  const elsewhere = view.range || view.labels || view.measure ? 'has no samples in this selection' : '';
  if (kinds[id] !== 'native' || view.native) return `It ${elsewhere || 'has no samples'}.`;
  return `It ${elsewhere && `${elsewhere}, or `}is hidden, and counts for its caller. Tick “Show every frame”.`;
}

/**
 * @param {Stacks} stacks
 * @param {import('./functions.js').Sums} sums
 * @param {Uint8Array | undefined} matches
 * @returns {string} empty if the search has found anything on screen
 */
function explainSearch(stacks, sums, matches) {
  if (!matches || matches.some((isMatch, id) => isMatch && sums.total[id] > 0)) return '';
  const compared = matches.findIndex((isMatch, id) => isMatch > 0 && sums.baseTotal[id] > 0);
  const id = compared < 0 ? matches.indexOf(1) : compared;
  return id < 0 ? 'No function matches.' : `${stacks.names[id]} matches. ${explainAbsence(stacks, sums, id)}`;
}

const cached = {
  timeline: remember(buildTimeline, () => [view.labels]),
  littleLive: remember(explainLittleLive, () => [view.measure]),
  keys: remember(listKeys),
  labels: remember(showLabels, () => [view.labels, view.range, view.measure]),
  stacks: remember(selectStacks,
    () => [view.range, view.baseRange, view.hideNative, view.native, view.labels, view.measure]),
  tree: remember(plantTree),
  sums: remember(sumByFunction),
  search: remember(searchText),
  order: remember(sortFunctions),
  hottest: remember(showHottest),
  table: remember(showTable),
  details: remember(showDetails),
};

/** @param {Stacks} stacks */
function showResults(stacks) {
  find('#results').classList.toggle('bytes', stacks.comparesBytes);
  find('#results').classList.toggle('paths', stacks.isRetained);
  setText('#order :first-child', stacks.isRetained ? 'Holders first' : 'Callers first');
  setText('#order :last-child', stacks.isRetained ? 'Objects first' : 'Callees first');
  const found = cached.search(stacks, view.search);
  const sums = cached.sums(stacks);
  setText('#matched', found?.summary ?? '');
  Object.assign(find('#wider'), {hidden: !found?.wider, onclick: () => setView({search: found?.wider})});
  const hottest = cached.hottest(stacks);
  showGraph(cached.tree(stacks, view.order), found?.matches);
  const table = cached.order(stacks, sums, view.sort);
  cached.table(table, found?.matches, explainSearch(stacks, sums, found?.matches));
  const selected = stacks.functionByName.get(view.selected) ?? hottest ?? table.ids[0];
  markSelected(stacks.names[selected]);
  cached.details(stacks, sums, selected, explainAbsence(stacks, sums, selected));
}

/**
 * @param {Profile} profile
 * @param {Profile | null} base
 * @param {boolean} isBaseGone
 */
export function showAnalysis(profile, base, isBaseGone) {
  showStrip(cached.timeline(profile), base === profile ? parseRange(view.baseRange) : null);
  const keys = cached.keys(profile);
  const key = keys.includes(view.key) ? view.key : keys[0] ?? '';
  const littleLive = cached.littleLive(profile);
  find('#labels').hidden = (keys.length === 0 && view.labels === '') || littleLive !== '';
  cached.labels(profile, keys, key);
  const mismatch = base && explainMismatch(profile, base);
  const stacks = cached.stacks(profile, mismatch ? null : base, view.group && key);
  showText('#no-baseline', isBaseGone
    ? 'The baseline is gone or has no stacks, so nothing is compared.'
    : mismatch || (base ? warnOfBaseline(stacks, base) : ''));
  const gap = littleLive || (stacks.total[0] === 0 ? explainGap(profile) : '');
  showText('#gap', gap);
  find('#results').hidden = gap !== '';
  if (!gap) showResults(stacks);
}
