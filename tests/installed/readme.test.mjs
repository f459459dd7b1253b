// The README's commands, as they stand but for the port.
import assert from 'node:assert/strict';
import {existsSync, readFileSync, readdirSync} from 'node:fs';
import {dirname, join} from 'node:path';
import {test} from 'node:test';

import {BUSY, runHost} from '../http/host.mjs';
import {CHECKOUT, PREFIX, launch, succeeded} from './command.mjs';

const README = readFileSync(join(CHECKOUT, 'README.md'), 'utf8');
const blocks = (language) => [...README.matchAll(new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``, 'g'))].map((match) => match[1]);

test('the Lua lines, and then each curl and ljprof line', async (t) => {
  const setUp = blocks('lua').join('').replace('.serve()', '.serve({port = 0})');
  const host = runHost(t, `${setUp} print(ljprof.server().port) ${BUSY}`);
  const port = await host.line();
  const lines = blocks('sh').join('').split('\n').filter((line) => /^(curl|ljprof) /.test(line));
  assert.ok(lines.length >= 5);
  for (const line of lines) {
    const script = `curl() { command curl --fail --noproxy '*' "$@"; }; ${line.replaceAll('6060', port)}`;
    await succeeded(launch(host.directory, 'sh', ['-c', script], {PATH: `${PREFIX}/bin:${process.env.PATH}`}));
  }
});

test('./dev demo serves until Ctrl-C', async (t) => {
  assert.match(README, /^\.\/dev demo /m);
  const demo = launch(CHECKOUT, './dev', ['demo'], {LJPROF_PORT: '0'});
  t.after(() => demo.child.kill('SIGKILL'));
  await new Promise((resolve) => demo.child.stdout.on('data', () => demo.output.stdout.includes('Ctrl-C') && resolve()));
  for (const line of demo.output.stdout.match(/curl .*/g).filter((each) => !each.includes('-o '))) {
    await succeeded(launch(CHECKOUT, 'sh', ['-c', line.replace('curl', "curl --fail --noproxy '*'")]));
  }
  demo.child.kill('SIGINT');
  await succeeded(demo);
});

test('every link in the docs leads somewhere', () => {
  const headings = (file) => [...readFileSync(file, 'utf8').matchAll(/^#+ (.*)/gm)]
    .map(([, text]) => text.toLowerCase().replaceAll(/[^\w -]/g, '').replaceAll(' ', '-'));
  const pages = ['README.md', ...readdirSync(join(CHECKOUT, 'docs')).filter((name) => name.endsWith('.md')).map((name) => `docs/${name}`)];
  for (const page of pages.map((name) => join(CHECKOUT, name))) {
    for (const [link, path, anchor] of readFileSync(page, 'utf8').matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)) {
      const target = path ? join(dirname(page), path) : page;
      assert.ok(existsSync(target) && (!anchor || headings(target).includes(anchor)), `${page}: ${link}`);
    }
  }
});
