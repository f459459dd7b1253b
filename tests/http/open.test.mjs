// Saved profiles that are sent in, source text, and the SVG picture.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';
import {readFileSync, writeFileSync} from 'node:fs';
import {join} from 'node:path';
import {test} from 'node:test';
import {ask, assertRefused, get, openConnection, until, untilSampled} from './client.mjs';
import {BUSY, OBEDIENT, scratchDirectory, startHost} from './host.mjs';

const open = (host, body, headers) => ask(host, '/profile/open', {method: 'POST', body, headers});

async function record(host) {
  await get(host, '/profile/start?interval=1');
  await untilSampled(host, 20);
  const {json} = await get(host, '/profile/stop');
  return json.samples + json.overruns;
}

test('each download opens again, with its count and names', async (t) => {
  const host = await startHost(t, BUSY);
  const total = await record(host);
  for (const format of ['pprof', 'sysprof', 'folded']) {
    const {json, text} = await open(host, (await get(host, `/profile/download?format=${format}`)).bytes);
    assert.equal(json.report.origin, 'file');
    assert.equal(json.report.samples + json.report.overruns, total, format);
    assert.match(text, /"spin \(app\.lua:2\)"/);
  }
  assert.equal((await get(host, '/profile/list')).json.length, 1);
});

test("a profile written by Go's runtime opens", async (t) => {
  const directory = scratchDirectory(t);
  writeFileSync(join(directory, 'main.go'), `package main
    import ("os"; "runtime/pprof"; "syscall")
    func burn() {
      for usage := (syscall.Rusage{}); usage.Utime.Nano() + usage.Stime.Nano() < 2e8; {
        syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
      }
    }
    func main() { file, _ := os.Create("cpu.pprof"); pprof.StartCPUProfile(file); burn(); pprof.StopCPUProfile() }`);
  const go = (...words) => execFileSync('go', words, {cwd: directory, env: {...process.env, LD_PRELOAD: ''}}).toString();
  go('run', 'main.go');
  const [, total] = go('tool', 'pprof', '-top', '-sample_index=samples', 'cpu.pprof').match(/of (\d+) total/);
  const {json, text} = await open(await startHost(t), readFileSync(join(directory, 'cpu.pprof')));
  assert.equal(json.report.samples, Number(total));
  assert.equal(json.report.interval, 10);
  assert.match(text, /"main\.burn"/);
});

test('a bad or large file is refused, and so is a stranger before the file arrives', async (t) => {
  const host = await startHost(t, OBEDIENT, `{port = 0, token = 'secret'}`);
  const headers = {Authorization: 'Bearer secret'};
  assertRefused(await open(host, 'main;work 3\nmain;oops\n', headers), 400, /line 2/);
  assertRefused(await open(host, '', {...headers, 'Content-Length': 40 << 20}), 413, /33554432 bytes/);
  assertRefused(await open(host, '', {'Content-Length': 1 << 20}), 401, /token/);
  assertRefused(await open(host, 'a 1', {...headers, 'Sec-Fetch-Site': 'cross-site'}), 403, /cross-site/);
  assert.equal((await open(host, 'a;b 1\n'.repeat(1e5), headers)).json.report.samples, 1e5);
});

test('one file is taken in at a time', async (t) => {
  const host = await startHost(t);
  const {socket} = await openConnection(t, host,
    'POST /profile/open HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n');
  await until(() => socket.bytesRead > 0);
  assertRefused(await open(host, 'a 1'), 503, /another file/);
  socket.destroy();
  await until(async () => (await open(host, 'a 1')).status === 200);
});

for (const source of [true, false]) {
  test(`source text with source = ${source}`, async (t) => {
    const host = await startHost(t, `${BUSY}\n-- never sampled`, `{port = 0, source = ${source}}`);
    await record(host);
    const {text} = await get(host, '/profile/download?format=data');
    assert.equal(text.includes('local function spin()'), source);
    assert.ok(!text.includes('never sampled'));
    assert.ok(!(await open(host, (await get(host, '/profile/download')).bytes)).text.includes('local function'));
  });
}

test('the SVG has a box for each frame, and names stay text', async (t) => {
  const host = await startHost(t, `loadstring([[${BUSY}]], '=<script>&"')()`);
  const total = await record(host);
  const {text, headers} = await get(host, '/profile/download?format=svg');
  assert.equal(headers['content-type'], 'image/svg+xml');
  assert.match(text, new RegExp(`ljprof: ${total} samples`));
  assert.match(text, /<title>spin \(&#60;script&#62;&#38;&#34;:1\)/);
  assert.doesNotMatch(text, /<script/);
});
