// An HTTP client that sends exactly the headers that it is given, and ways to wait without fixed delays.
import assert from 'node:assert/strict';
import {once} from 'node:events';
import http from 'node:http';
import https from 'node:https';
import {connect} from 'node:net';
import {setTimeout as sleep} from 'node:timers/promises';

const TIMEOUT_MS = 30000;

/** Takes the options of http.request() and a `body`. Each request has a connection of its own. */
export async function ask(host, path, {body, ...options} = {}) {
  const client = host.url.startsWith('https:') ? https : http;
  const request = client.request(host.url, {path, agent: false, signal: AbortSignal.timeout(TIMEOUT_MS), ...options});
  request.end(body);
  const [response] = await once(request, 'response');
  const bytes = Buffer.concat(await response.toArray());
  const text = bytes.toString();
  const isJson = response.headers['content-type'] === 'application/json' && text !== '';
  return {status: response.statusCode, headers: response.headers, bytes, text, json: isJson ? JSON.parse(text) : null};
}

/** Like ask(), for a request that has to succeed. */
export async function get(host, path, options) {
  const answer = await ask(host, path, options);
  assert.equal(answer.status, 200, `${path}: ${answer.text}`);
  return answer;
}

export function assertRefused(answer, status, cause) {
  assert.equal(answer.status, status, answer.text);
  assert.match(answer.json.error, cause);
}

/** Repeats `probe` until it gives something true, and returns that. */
export async function until(probe) {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(20)) {
    const result = await probe();
    if (result) return result;
  }
  throw new Error(`never came true: ${probe}`);
}

export const report = async (host) => (await get(host, '/profile/report')).json;

export const untilSampled = (host, count = 5) => until(async () => (await report(host)).samples >= count);

export async function runningScrapes(host) {
  const {json} = await get(host, '/profile/list');
  return json.filter(({origin, running}) => origin === 'scrape' && running);
}

/** A bare connection that has sent `text`. `closed` gives all that the server said. */
export async function openConnection(t, host, text = '') {
  const socket = connect(host.port, '127.0.0.1');
  t.after(() => socket.destroy());
  await once(socket, 'connect');
  let received = '';
  socket.on('data', (bytes) => { received += bytes; });
  // A reset is one of the ways in which a server closes.
  socket.on('error', () => {});
  socket.write(text);
  return {socket, closed: new Promise((resolve) => socket.on('close', () => resolve(received)))};
}

/** Returns once the server has opened the window of a scrape that would take minutes. */
export async function openScrape(t, host) {
  const connection = await openConnection(
    t, host, 'GET /debug/pprof/profile?seconds=600 HTTP/1.1\r\nHost: localhost\r\n\r\n');
  await until(async () => (await runningScrapes(host)).length > 0);
  return connection;
}

/** The total of folded text. */
export const foldedCount = (text) => [...text.matchAll(/ (\d+)$/gm)].reduce((sum, [, count]) => sum + Number(count), 0);
