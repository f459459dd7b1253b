// A host that works on request, for the tests that need known recordings.
import {OBEDIENT, startHost} from '../http/host.mjs';

// `work(name, source)` runs that function, under its route, until the source has both more time and more samples.
const SHOP = `
local function browse() local x = 0 for i = 1, 1e5 do x = x + i % 7 end end
local function order() local x = 0 for i = 1, 1e6 do x = x + i / 7 end end
jit.off(browse)
local routes = {browse = {'GET /browse', browse}, order = {'POST /order', order}}
rawset(_G, 'work', function(name, source)
  local report = (source or ljprof).report
  local first, now = report()
  repeat
    ljprof.with_labels({route = routes[name][1]}, routes[name][2])
    now = report()
  until now.duration > first.duration + 0.4 and now.samples > first.samples + 40
  return now.duration
end)
${OBEDIENT}`;

export const startShop = (t, port = 0) => startHost(t, SHOP, `{port = ${port}}`);

/** Records each kind of work in turn, and returns the fraction of the profile at which the first one ends. */
export async function recordWork(host, names, options = '') {
  await host.evaluate(`assert(ljprof.start({interval = 4, ${options}}))`);
  const ends = [];
  for (const name of names) ends.push(Number(await host.evaluate(`work('${name}')`)));
  return ends[0] / Number(await host.evaluate('assert(ljprof.stop()) and ljprof.report().duration'));
}

export async function keepHistory(host) {
  await host.evaluate('assert(ljprof.history.start({interval = 4}))');
  for (const name of ['browse', 'order']) await host.evaluate(`work('${name}', ljprof.history)`);
}

export async function kill(host) {
  host.child.kill('SIGKILL');
  await host.exited;
}
