// Turns a profile and the view into the strip, the graph and the tables, redoing only what changed.

import {showDetails} from './details.js';
import {heaviestPath, hottestLuaFunction, search, sumByFunction} from './functions.js';
import {showGraph} from './graph.js';
import {groupByLabel} from './grouping.js';
import {listKeys, showLabels} from './labels.js';
import {remember} from './remember.js';
import {Stacks} from './stacks.js';
import {buildTimeline, showStrip} from './strip.js';
import {markSelected, showTable, sortFunctions} from './table.js';
import {find, formatShare, showText} from './text.js';
import {CallNode} from './tree.js';
import {parseRange, setView, view, wantedLabels} from './view.js';

/** @typedef {import('./profile.js').Profile} Profile */

/** @type {(profile: Profile, base: Profile | null, groupKey: string) => Stacks} */
function selectStacks(profile, base, groupKey) {
  /** @type {(source: Profile, range: string) => import('./stacks.js').Part} */
  const part = (source, range) =>
    ({profile: groupKey ? groupByLabel(source, groupKey) : source, range: parseRange(range)});
  return new Stacks(part(profile, view.range), base && part(base, view.baseRange), {
    hideNative: view.hideNative !== '', showStartUp: view.startUp !== '', labels: wantedLabels(),
    isGrouped: groupKey !== '', measure: view.measure,
  });
}

/** @type {(stacks: Stacks, order: string) => CallNode} */
const plantTree = (stacks, order) => new CallNode(stacks, order === 'callees');

/**
 * Text that is no regular expression, such as `f (app`, is looked for as it is.
 *
 * @param {Stacks} stacks
 * @param {string} text
 */
function searchText(stacks, text) {
  if (text === '') return undefined;
  const flags = text === text.toLowerCase() ? 'i' : '';
  let pattern;
  let note = '';
  try {
    pattern = new RegExp(text, flags);
  } catch {
    pattern = new RegExp(text.replace(/\W/g, '\\$&'), flags);
    note = ' as plain text';
  }
  const {matches, weight} = search(stacks, pattern);
  return {matches, summary: `${formatShare(weight, stacks.total[0])} matched${note}`};
}

/** @param {Stacks} stacks */
function showHottest(stacks) {
  const hottest = hottestLuaFunction(stacks);
  find('#hottest').hidden = !hottest;
  if (!hottest) return undefined;
  const name = stacks.names[hottest.id];
  const button = find('#hottest button');
  button.textContent = name;
  button.onclick = () => setView({
    selected: name,
    zoom: view.order === 'callees' ? name : heaviestPath(stacks, hottest.id).join('\n'),
  });
  find('#hottest span').textContent = stacks.profile.memory ? 'Most bytes:' : 'Hottest Lua function:';
  find('#hottest .muted').hidden = Boolean(stacks.profile.memory);
  find('#hottest strong').textContent = formatShare(hottest.weight, stacks.total[0]);
  return hottest.id;
}

/** @param {Profile} profile */
function explainGap({memory}) {
  if (view.labels !== '') return 'No samples have these labels. Click a chosen label to let go of it.';
  return memory
    ? 'Nothing that was sampled is still alive. Choose “Allocated” to see the garbage.'
    : 'No samples in this range. Drag over another part of the strip.';
}

const cached = {
  timeline: remember(buildTimeline, () => [view.labels]),
  keys: remember(listKeys),
  labels: remember(showLabels, () => [view.labels, view.range, view.measure]),
  stacks: remember(selectStacks,
    () => [view.range, view.baseRange, view.hideNative, view.startUp, view.labels, view.measure]),
  tree: remember(plantTree),
  sums: remember(sumByFunction),
  search: remember(searchText),
  order: remember(sortFunctions),
  hottest: remember(showHottest),
  table: remember(showTable),
  details: remember(showDetails),
};

/**
 * @param {Profile} profile
 * @param {Profile | null} base
 */
export function showAnalysis(profile, base) {
  showStrip(cached.timeline(profile), base === profile ? parseRange(view.baseRange) : null);
  const keys = cached.keys(profile);
  const key = keys.includes(view.key) ? view.key : keys[0] ?? '';
  cached.labels(profile, keys, key);
  const stacks = cached.stacks(profile, base, view.group && key);
  let gap = '';
  if (base && stacks.baseTotal[0] === 0) gap = 'The baseline has no samples. Choose another one.';
  if (stacks.total[0] === 0) gap = explainGap(profile);
  if (base && Boolean(base.memory) !== Boolean(profile.memory)) gap = 'Memory cannot be compared with time.';
  if (base && base.report.type !== profile.report.type) gap = 'The baseline measures something else.';
  showText('#gap', gap);
  find('#results').hidden = gap !== '';
  if (gap) return;
  const found = cached.search(stacks, view.search);
  find('#matched').textContent = found?.summary ?? '';
  const hottest = cached.hottest(stacks);
  showGraph(cached.tree(stacks, view.order), found?.matches);
  const sums = cached.sums(stacks);
  const table = cached.order(stacks, sums, view.sort);
  cached.table(table, found?.matches);
  const selected = stacks.functionByName.get(view.selected) ?? hottest ?? table.ids[0];
  markSelected(stacks.names[selected]);
  cached.details(stacks, sums, selected);
}
