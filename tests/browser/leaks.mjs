// A host whose memory grows on demand: in Lua with `grow()`, and by 64 MiB of malloc with `leak()`.
import {existsSync} from 'node:fs';
import {OBEDIENT, startHost} from '../http/host.mjs';

export const LEAKS = `local ffi = require('ffi')
ffi.cdef('void *malloc(size_t);')
local function fill(list, count, letter) for _ = 1, count do list[#list + 1] = #list .. letter:rep(1e4) end end
package.loaded['app.cache'] = (function()
  local sessions = {}
  return {add = function() fill(sessions, 400, 'y') collectgarbage() end}
end)()
rawset(_G, 'grow', function() require('app.cache').add() end)
local function leak() for _ = 1, 64 do assert(ffi.C.malloc(2 ^ 20) ~= nil) end end
rawset(_G, 'leak', function() leak() end)
rawset(_G, 'steady', {})
fill(steady, 800, 'x')
grow()
${OBEDIENT}`;

/** Starts it with the malloc.so that lies beside the module. */
export function startPreloaded(t) {
  const former = process.env.LD_PRELOAD ?? '';
  process.env.LD_PRELOAD = process.env.LUA_CPATH.split(';').map((path) => path.replace('?', 'ljprof/malloc')).find(existsSync);
  const starting = startHost(t, LEAKS);
  process.env.LD_PRELOAD = former;
  return starting;
}
