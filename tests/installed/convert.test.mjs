// ljprof convert and view, against the tools that write and read these files.
import assert from 'node:assert/strict';
import {existsSync, readFileSync, readdirSync, truncateSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {pathToFileURL} from 'node:url';

import {openPage, rowsOf, sees} from '../browser/page.mjs';
import {foldedCount, until} from '../http/client.mjs';
import {scratchDirectory} from '../http/host.mjs';
import {pprof} from '../http/pprof.mjs';
import {CHECKOUT, PREFIX, assertFails, command, launch, succeeded} from './command.mjs';

const FOLDED = 'main;on request (my app.lua:3);[GC] 7\nmain;on request (my app.lua:3) 3\n';

function directoryWith(t, files) {
  const directory = scratchDirectory(t);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(directory, name), content);
  return {directory, convert: (...args) => command(directory, ['convert', ...args])};
}

test('each format that is read comes back the same, and inputs add up', async (t) => {
  const {convert} = directoryWith(t, {'in.txt': Buffer.from(`\ufeff${FOLDED.replaceAll('\n', '\r\n\r\n')}`, 'utf16le')});
  const sorted = (text) => text.split('\n').sort();
  for (const name of ['a.pb.gz', 'a.bin', 'a.folded']) {
    await succeeded(convert('in.txt', name));
    assert.deepEqual(sorted(await succeeded(convert(name, '-'))), sorted(FOLDED));
  }
  assert.deepEqual(sorted(await succeeded(convert('a.pb.gz', 'a.bin', 'a.folded', '-'))),
    sorted(FOLDED.replace(' 7', ' 21').replace(') 3', ') 9')));
});

test('a failure names the file and the line, and leaves the output as it was', async (t) => {
  const {directory, convert} = directoryWith(t, {'good.txt': FOLDED, 'bad.txt': 'a 1\nb one\n', 'out.svg': 'precious'});
  await assertFails(convert('good.txt', 'bad.txt', 'out.svg'), 1, /bad.txt: .*line 2 ends with 'one'/);
  await assertFails(convert('absent.txt', 'out.svg'), 1, /absent.txt: No such file/);
  await assertFails(convert('good.txt', 'out.png'), 2, /must end in one of/);
  assert.equal(readFileSync(join(directory, 'out.svg'), 'utf8'), 'precious');
  assert.deepEqual(readdirSync(directory).sort(), ['bad.txt', 'good.txt', 'out.svg']);
});

const GO_PROGRAM = `package main
import ("context"; "os"; "runtime"; "runtime/pprof"; "time")
var kept [][]byte
func burn(context.Context) { for end := time.Now().Add(time.Second / 2); time.Now().Before(end); {} }
func main() {
  cpu, _ := os.Create("cpu.pprof")
  pprof.StartCPUProfile(cpu)
  pprof.Do(context.Background(), pprof.Labels("route", "go"), burn)
  pprof.StopCPUProfile()
  for i := 0; i < 20; i++ { kept = append(kept, make([]byte, 4 << 20)) }
  runtime.GC()
  heap, _ := os.Create("heap.pprof")
  pprof.WriteHeapProfile(heap)
}`;

test("Go's own files keep their totals and their labels", async (t) => {
  const {directory, convert} = directoryWith(t, {'main.go': GO_PROGRAM});
  await succeeded(launch(directory, 'go', ['run', 'main.go'], {CGO_ENABLED: '0', GOFLAGS: '-mod=mod', GOPROXY: 'off'}));
  const table = async (file) => (await pprof({directory}, '-top', '-nodefraction=0', file)).stdout
    .replace(/^[^]*Showing/, '').replaceAll(/ \((partial-)?inline\)/g, '');
  for (const name of ['cpu.pprof', 'heap.pprof']) {
    await succeeded(convert(name, 'ours.pb.gz'));
    assert.equal(await table('ours.pb.gz'), await table(name));
  }
  assert.match(await succeeded(convert('--label', 'route:go', 'cpu.pprof', '-')), /;main\.burn/);
  await assertFails(convert('cpu.pprof', 'heap.pprof', '-'), 1, /memory cannot be merged with one of CPU time/);
});

/** A pprof file with a sample of one frame, f1, f2 and so on, for each row of values. */
function pprofFile(types, rows, {period, periodType, defaultType} = {}) {
  const varint = (n) => (n < 128n ? [Number(n)] : [Number(n & 127n) | 128, ...varint(n >> 7n)]);
  const number = (field, n) => [field << 3, ...varint(BigInt.asUintN(64, BigInt(n)))];
  const message = (field, ...parts) => [field << 3 | 2, ...varint(BigInt(parts.flat().length)), ...parts.flat()];
  const strings = [''];
  const text = (field, string) => number(field, strings.push(string) - 1);
  const type = (field, pair) => message(field, ...pair.split('/').map((word, i) => text(i + 1, word)));
  return Buffer.from([
    ...types.map((pair) => type(1, pair)),
    ...rows.flatMap((values, i) => [
      message(2, number(1, i + 1), ...values.map((value) => number(2, value))),
      message(4, number(1, i + 1), message(4, number(1, i + 1))),
      message(5, number(1, i + 1), text(2, `f${i + 1}`)),
    ]),
    period ? [...type(11, periodType), ...number(12, period)] : [],
    defaultType ? text(14, defaultType) : [],
    ...strings.map((string) => message(6, [...Buffer.from(string)])),
  ].flat());
}

const WAITS = [['contentions/count', 'delay/nanoseconds'], [[2, 1.5e9], [1, 5e8]]];
const CPU = ['samples/count', 'cpu/microseconds'];
const EVERY_MS = {period: 1000, periodType: 'cpu/microseconds'};

test("top gives another tool's values their own type and unit, also after a conversion", async (t) => {
  for (const [file, heading] of [
    [pprofFile(...WAITS), '2.00 s of delay'],
    [pprofFile(...WAITS, {defaultType: 'contentions'}), '3 contentions'],
    [pprofFile(['delay/nanoseconds'], [[7.2e12]]), '7200.00 s of delay'],
    [pprofFile(['space/bytes'], [[3 << 20]]), '3.0 MiB of space'],
    [pprofFile(['energy/joules'], [[5]]), '5 joules of energy'],
    [pprofFile(CPU, [[3, 3000]], EVERY_MS), '3 ms of CPU time, 3 samples'],
    [pprofFile(CPU, [[3, 400], [1, 300]], EVERY_MS), '0.7 ms of cpu'],
  ]) {
    const {directory, convert} = directoryWith(t, {file});
    const copies = heading.includes('samples') ? ['a.pb.gz'] : ['a.pb.gz', 'a.folded'];
    for (const name of copies) await succeeded(convert('file', name));
    for (const name of ['file', ...copies]) {
      const {stdout, stderr} = await command(directory, ['top', name]).ended;
      assert.equal(stderr + stdout.split('\n')[0], heading, name);
    }
  }
});

test("the other formats and the viewer show another tool's unit, and only like values merge", async (t) => {
  const {directory, convert} = directoryWith(t, {
    'waits': pprofFile(...WAITS), 'ms': pprofFile(['delay/milliseconds'], [[250]]), 'cpu.txt': FOLDED,
    'odd': pprofFile(['<a>"/b&'], [[5]]), 'difference': pprofFile(CPU, [[-1, -1000]], EVERY_MS),
  });
  const written = (format, ...names) => succeeded(convert('-f', format, ...names, '-'));
  const described = async (name) => {
    const [profile] = JSON.parse(await written('speedscope', name)).profiles;
    return [profile.name, profile.unit, ...profile.weights];
  };
  assert.deepEqual(await described('ms'), ['delay', 'nanoseconds', 25e7]);
  assert.deepEqual(await described('odd'), ['<a>" (b&)', 'none', 5]);
  assert.match(await written('svg', 'waits'), /ljprof: 2000000000 nanoseconds of delay/);
  assert.match(await written('svg', 'odd'), /ljprof: 5 b&#38; of &#60;a&#62;&#34;[^]*f1: 5 b&#38;,/);
  assert.equal(await written('folded', 'ms', 'waits'), '# counts: delay (nanoseconds)\nf1 1750000000\nf2 500000000\n');
  await assertFails(convert('waits', 'cpu.txt', '-'), 1, /CPU time cannot be merged with one of delay/);
  await assertFails(convert('waits', 'a.bin'), 2, /only samples of time, not delay/);
  await assertFails(convert('difference', '-'), 1, /: this pprof file cannot be shown: it has negative values/);
  await succeeded(convert('waits', 'a.pb.gz'));
  assert.match((await pprof({directory}, '-top', 'a.pb.gz')).stdout, /Type: delay[^]*of 2(s|000ms) total/);
  await succeeded(convert('waits', 'a.html'));
  const {page, problems} = await openPage(t, pathToFileURL(join(directory, 'a.html')).href);
  await sees(page, '#counters', '2.0 s of delay');
  assert.deepEqual(problems, []);
});

test('an input may be a pipe', async (t) => {
  const {directory, convert} = directoryWith(t, {});
  for (const name of ['-', '/dev/stdin']) {
    const piped = convert(name, '-');
    piped.child.stdin.end('a;b 3\n');
    assert.equal(await succeeded(piped), 'a;b 3\n');
  }
  // The shell's open of the FIFO returns only after the command's.
  const script = 'mkfifo fifo; "$0" convert fifo <(echo "a;b 1") - & echo "a;b 2" > fifo; wait $!';
  const shell = launch(directory, 'bash', ['-c', script, join(PREFIX, 'bin/ljprof')], {LJPROF_LUA: process.env.LJPROF_HOST});
  assert.equal(await succeeded(shell), 'a;b 3\n');
});

test('the limit of size is named, and so is the interval that a sysprof file lacks', async (t) => {
  const {directory, convert} = directoryWith(t, {'in.txt': FOLDED, 'large': ''});
  truncateSync(join(directory, 'large'), 501 << 20);
  await assertFails(convert('large', '-'), 1, /large: larger than the limit of 500 MiB/);
  await succeeded(convert('in.txt', 'a.bin'));
  assert.match((await convert('a.bin', '-').ended).stderr, /warning: a sysprof file has no interval.*assume 10 ms/);
});

test('files that earlier versions saved open whole', async (t) => {
  const {convert} = directoryWith(t, {});
  const saved = (name) => join(CHECKOUT, 'tests/fixtures/saved', name);
  const sorted = (text) => text.split('\n').sort();
  const names = readdirSync(saved('')).filter((name) => !name.endsWith('.folded'));
  assert.ok(names.length > 0);
  for (const name of names) {
    const expected = readFileSync(saved(name.replace(/\.(pb\.gz|bin)$|$/, '.folded')), 'utf8');
    assert.deepEqual(sorted(await succeeded(convert(saved(name), '-'))), sorted(expected), name);
  }
});

const RECORDED = join(CHECKOUT, '../shared/sysprof');
const skip = !existsSync(RECORDED) && 'there are no recorded files';

test("files of Tarantool's profiler have the counts that its parser gives", {skip}, async (t) => {
  const {convert} = directoryWith(t, {});
  const names = readdirSync(RECORDED).filter((name) => name.endsWith('.bin'));
  assert.ok(names.length > 0);
  for (const name of names) {
    const original = readFileSync(join(RECORDED, name.replace('.bin', '.folded')), 'utf8').replaceAll('\t', ' ');
    assert.equal(foldedCount(await succeeded(convert(join(RECORDED, name), '-'))), foldedCount(original), name);
  }
});

test('speedscope opens its file', async (t) => {
  const {directory, convert} = directoryWith(t, {'in.txt': FOLDED});
  await succeeded(convert('in.txt', 'out.speedscope.json'));
  const {page} = await openPage(t, pathToFileURL(join(CHECKOUT, 'node_modules/speedscope/dist/release/index.html')).href);
  await page.locator('input[type=file]').setInputFiles(join(directory, 'out.speedscope.json'));
  await page.waitForFunction(() => globalThis.document.title.startsWith('cpu'));
  await page.getByText('Sandwich').click();
  assert.match(await page.locator('tr', {hasText: 'on request (my app.lua:3)'}).innerText(), /100\.00ms \(100%\)\s+30\.00ms/);
});

test('view serves a file against its baseline', async (t) => {
  const {directory} = directoryWith(t, {'before.txt': FOLDED, 'after.txt': FOLDED.replace(' 7', ' 1')});
  await assertFails(command(directory, ['view', 'absent.txt']), 1, /absent.txt/);
  const view = command(directory, ['view', 'after.txt', 'before.txt']);
  t.after(() => view.child.kill('SIGKILL'));
  const {page, problems} = await openPage(t, (await until(() => view.output.stdout)).trim());
  await sees(page, '#functions', 'Δ self');
  assert.equal((await rowsOf(page, '#functions'))[0], 'on request (my app.lua:3) | 75.0% | 100.0% | +45.0 | 0.0');
  assert.deepEqual(await page.locator('#profile option').allInnerTexts(), ['after.txt', 'before.txt']);
  assert.ok(await page.locator('#toggle').isHidden());
  await page.goto(new URL('#id=9', page.url()).href);
  await sees(page, '#notice', 'not among the files');
  const download = await fetch(new URL('profile/download?format=svg', page.url()));
  assert.equal(download.headers.get('content-disposition'), 'attachment; filename="after.svg"');
  await download.text();
  assert.deepEqual(problems, []);
  await page.close();
  view.child.kill('SIGINT');
  assert.equal((await view.ended).signal, 'SIGINT');
});

test('the data tells the role of each function, and what the application view does with each frame', async (t) => {
  const ROLES = ['compiled', 'marker', 'internal', 'wrapper', 'native', 'builtin', 'host', 'library', 'application'];
  const frames = [
    ['main', 'native', 'folded'], ['lua_pcall', 'internal', 'folded'], ['run (app.lua:1)', 'application', 'outermost'],
    ['[compiled]', 'compiled', 'folded'], ['pcall', 'wrapper', 'kept'], ['get (/lib/resty/redis.lua:2)', 'library', 'kept'],
    ['select (builtin/box/schema.lua:3)', 'host', 'kept'], ['libx.so+0x1f', 'internal', 'folded'], ['mix0x10', 'native', 'kept'],
    ['lua_my_own', 'native', 'kept'], ['string.gsub', 'builtin', 'kept'], ['match', 'native', 'folded'],
    ['[GC]', 'marker', 'kept'], ['free', 'native', 'folded'],
  ];
  const {convert} = directoryWith(t, {'in.txt': `${frames.map(([name]) => name).join(';')} 1\n`});
  const {strings, functions, stacks, frames: {function: functionOf}} = JSON.parse(await succeeded(convert('--format', 'data', 'in.txt', '-')));
  assert.deepEqual(stacks.frame.slice(1).map((frame, i) => [
    strings[functions.name[functionOf[frame]]], ROLES[functions.role[functionOf[frame]]],
    ['folded', 'kept', 'outermost'][stacks.display[i + 1]],
  ]), frames);
});
