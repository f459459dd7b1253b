// The viewer and the command have the same rules for comparing.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {test} from 'node:test';

import {chanceTest, clockWarning, countSamples, matchFunctions} from '../../web/matching.js';

function seeded(seed) {
  const fraction = () => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return {fraction, below, pick: (items) => items[below(items.length)]};
}

const lua = (name, file, line) => ({name: `${name} (${file}:${line})`, file, line, kind: 0});
const OTHERS = [['string.gsub', 1], ['pcall', 1], ['main', 2], ['a.so+0x1f', 2], ['[compiled]', 3], ['[GC]', 3]]
  .map(([name, kind]) => ({name, kind}));

/** Each stack is [its caller's id, its function's id, its count]. */
function build(functions, stacks, report = {}) {
  const strings = [''];
  const intern = (text = '') => (strings.includes(text) ? strings.indexOf(text) : strings.push(text) - 1);
  const column = (rows, valueOf) => [0, ...rows.map(valueOf)];
  return {
    strings,
    report: {clock: 'cpu', samples: stacks.reduce((sum, [, , count]) => sum + count, 0), ...report},
    functions: {
      name: column(functions, ({name}) => intern(name)), file: column(functions, ({file}) => intern(file)),
      first_line: column(functions, ({line}) => line ?? 0), kind: column(functions, ({kind}) => kind),
    },
    frames: {function: column(functions, (_, i) => i + 1)},
    stacks: {caller: column(stacks, ([caller]) => caller), frame: column(stacks, ([, id]) => id)},
    samples: {stack: column(stacks, (_, i) => i + 1), count: column(stacks, ([, , count]) => count)},
  };
}

function randomProfile({below, pick}) {
  const prefix = pick(['', '/v1/', '/opt/v2/']);
  const functions = [...OTHERS.filter(() => below(4)), ...Array.from({length: below(25)}, () => lua(
    pick(['anonymous', 'anonymous', 'anonymous~0000000a', 'anonymous~0000000b', 'run']),
    pick([`${prefix}app.lua`, `${prefix}a/init.lua`, `${prefix}b/init.lua`, 'x.lua', `content_by_lua(nginx.conf:${below(3)})`]),
    below(9)))];
  const stacks = Array.from({length: 1 + below(60)}, (_, i) => [pick([i, i, below(i + 1)]), 1 + below(functions.length), 1 + below(pick([3, 300]))]);
  return build(functions, stacks, pick([{}, {}, {clock: 'wall', samples: 40}, {every: 8, view: 'live'}, {unit: 'bytes'}]));
}

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

function inViewer({baseline, profile, weights}) {
  const wholes = [baseline, profile].map((each, i) => ({weight: sum(weights[i]), samples: countSamples(each, sum(each.samples.count))}));
  const isReal = chanceTest(...weights, ...wholes);
  return {
    matches: [...matchFunctions(baseline, profile)].slice(1),
    verdicts: weights[0].map((before, i) => Number(isReal(before, weights[1][i]))),
    warns: clockWarning(baseline.report, profile.report) !== '',
  };
}

const IN_COMMAND = `
local matching = require('ljprof.cli.matching')
for line in io.lines() do
    local case = loadstring('return ' .. line)()
    local baseline, profile = case.baseline, case.profile
    local found, matches, rows, verdicts = matching.match_functions(baseline, profile), {}, {}, {}
    for id = 1, #baseline.functions.name do matches[id] = found[id] or 0 end
    for i = 0, #case.shares do rows[i + 1] = case.shares[i] end
    for i, is_real in ipairs(matching.test_changes(rows, matching.count_samples(baseline), matching.count_samples(profile))) do
        verdicts[i] = is_real and 1 or 0
    end
    print(('{"matches": [%s], "verdicts": [%s], "warns": %s}'):format(
        table.concat(matches, ','), table.concat(verdicts, ','),
        matching.clock_warning(baseline.report, profile.report) ~= nil))
end`;

/** Lists start at 0, as the columns of a profile do. */
const toLua = (value) => (typeof value !== 'object' ? JSON.stringify(value) : `{${Object.entries(value)
  .map(([key, each]) => `[${Array.isArray(value) ? key : toLua(key)}] = ${toLua(each)}`)}}`);

/** Returns the results, once both agree on them. */
function inBoth(cases) {
  const input = cases.map(({weights: [before, after], ...profiles}) => toLua({
    ...profiles, shares: before.map((weight, i) => ({before: 100 * weight / sum(before), after: 100 * after[i] / sum(after)})),
  })).join('\n');
  const lines = execFileSync(process.env.LJPROF_HOST, ['-e', IN_COMMAND], {input, encoding: 'utf8'}).trim().split('\n');
  return cases.map((each, i) => {
    const result = inViewer(each);
    assert.deepEqual(JSON.parse(lines[i]), result, `case ${i}`);
    return result;
  });
}

test('both give the same on random profiles', () => {
  const random = seeded(1);
  const weights = () => Array.from({length: 6}, () => 1 + random.below(random.pick([5, 100])));
  const results = inBoth(Array.from({length: 400}, () =>
    ({baseline: randomProfile(random), profile: randomProfile(random), weights: [weights(), weights()]})));
  const seen = (key) => new Set(results.flatMap((result) => result[key])).size;
  assert.deepEqual([seen('verdicts'), seen('warns')], [2, 2]);
});

test('sampled runs of one program match across moves, and differ only if its work does', () => {
  const random = seeded(2);
  // The lightest functions often get no sample, so the namesakes of two runs differ.
  const WORK = [['anonymous', 1], ['parse', 900], ['anonymous', 300], ['anonymous', 1], ['anonymous', 200], ['render', 500], ['anonymous', 1]];
  function run(prefix, renderFactor) {
    const work = WORK.map(([name, amount]) => amount * (name === 'render' ? renderFactor : 1));
    const counts = work.map(() => 0);
    for (let sample = 0; sample < 1500; sample++) {
      let left = random.fraction() * sum(work);
      counts[work.findIndex((amount) => (left -= amount) < 0)]++;
    }
    const [shift, place, inserted] = [random.below(20), random.below(WORK.length), random.below(20)];
    const sampled = [...WORK.keys()].filter((i) => counts[i] > 0);
    const functions = sampled.map((i) => lua(WORK[i][0], `${prefix}/app.lua`, 1 + 7 * i + shift + (i > place ? inserted : 0)));
    return {sampled, counts, profile: build(functions, sampled.map((i, at) => [0, at + 1, counts[i]]))};
  }
  const pairs = Array.from({length: 200}, (_, i) => [run('/v1', 1), run('/opt/v2', i < 20 ? 2 : 1)]);
  const results = inBoth(pairs.map(([a, b]) => ({baseline: a.profile, profile: b.profile, weights: [a.counts, b.counts]})));
  results.forEach(({matches}, i) => {
    const [before, after] = pairs[i];
    for (const heavy of [1, 2, 4, 5]) assert.equal(after.sampled[matches[before.sampled.indexOf(heavy)] - 1], heavy, `case ${i}`);
  });
  assert.ok(results.slice(0, 20).every(({verdicts}) => verdicts[5]));
  assert.ok(results.slice(20).filter(({verdicts}) => verdicts.includes(1)).length <= 2);
});
