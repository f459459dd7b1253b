// Runs the interpreter in LJPROF_HOST on a Lua script, for tests that talk to it over HTTP.
import {spawn} from 'node:child_process';
import {once} from 'node:events';
import {mkdtempSync, rmSync, writeFileSync} from 'node:fs';
import {tmpdir} from 'node:os';
import {basename, join} from 'node:path';
import {createInterface} from 'node:readline';

export const isTarantool = basename(process.env.LJPROF_HOST).includes('tarantool');

/** Lua that burns CPU in `spin` itself, called by `outer`, for ever. With `%`, a helper of the VM would. */
export const BUSY = `
local function spin() local x = 0 for i = 1, 1e6 do x = x + i / 7 end return x end
local function outer() while true do spin() end end
outer()`;

/** Lua that blocks, runs each line of its input as code, and ends with the input. */
export const OBEDIENT = `
for line in io.lines() do assert(loadstring(line))() end
os.exit(0)`;

/** A directory that is removed after the test. */
export function scratchDirectory(t) {
  const directory = mkdtempSync(join(tmpdir(), 'ljprof-'));
  t.after(() => rmSync(directory, {recursive: true, force: true}));
  return directory;
}

/**
 * Runs `script` as app.lua in a new directory, with the global `ljprof` loaded. The host is killed after
 * the test `t`. `line()` gives the next line that it prints, and `exited` its status and signal.
 */
export function runHost(t, script, {program = process.env.LJPROF_HOST, env = {}} = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'ljprof-'));
  // On the script's own first line, so that its line numbers hold.
  const prelude = `io.stdout:setvbuf('line') rawset(_G, 'ljprof', require('ljprof')) `;
  writeFileSync(join(directory, 'app.lua'), prelude + script);
  const child = spawn(program, ['app.lua'], {cwd: directory, env: {...process.env, ...env}});
  const exited = once(child, 'exit');
  let errors = '';
  child.stderr.on('data', (text) => { errors += text; });
  t.after(async () => {
    child.kill('SIGKILL');
    await exited;
    rmSync(directory, {recursive: true, force: true});
  });
  const lines = createInterface({input: child.stdout})[Symbol.asyncIterator]();
  async function line() {
    const {value, done} = await lines.next();
    if (done) throw new Error(`the host ended (${await exited}): ${errors}`);
    return value;
  }
  /** Has an OBEDIENT host print a Lua expression, and returns that line. */
  function evaluate(expression) {
    child.stdin.write(`print(${expression.replaceAll('\n', ' ')})\n`);
    return line();
  }
  return {child, directory, exited, line, evaluate, errors: () => errors};
}

/**
 * Like runHost(), but first serves with the Lua table `options`, and adds the `url` (no final slash) and
 * the `port`. The global `server` is the handle.
 */
export async function startHost(t, script = OBEDIENT, options = '{port = 0}') {
  const host = runHost(t, `rawset(_G, 'server', assert(ljprof.serve(${options}))) print(server.url) ${script}`);
  const url = await host.line();
  return {...host, url, port: Number(new URL(url).port)};
}
