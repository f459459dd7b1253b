-- A sampling profiler for LuaJIT, Tarantool and OpenResty.
-- A failure returns nil, a message and an errno value.
local core = require('ljprof.core')
local labels = require('ljprof.labels')

---@class ljprof.StartOptions
---@field mode? string D counters only, L innermost frame, C whole stack
---@field interval? number|string milliseconds between samples, or a duration such as '2ms'
---@field clock? string cpu; wall to include the time spent blocked; request for the elapsed time of requests
---@field seconds? number|string stop by itself after this long
---@field path? string stream a sysprof file there while sampling
---@field engine? string async, jit.profile or sysprof

---@class ljprof.HistoryOptions
---@field interval? number|string
---@field keep? number|string seconds, or a duration such as '6h'
---@field dir? string also keep the history in this directory
---@field max_bytes? integer of that directory
---@field clock? string
---@field mode? string

---@class ljprof.ServeOptions
---@field host? string
---@field port? integer 0 picks a free one
---@field socket? string a Unix socket instead of TCP
---@field socket_mode? integer|string
---@field allowed_hosts? string[]
---@field group? string a directory through which the processes of one server share the port
---@field token? string mandatory off loopback
---@field token_file? string a file that holds the token
---@field tls? {cert: string, key: string}
---@field source? boolean let the viewer show the sampled lines of Lua files

---@class ljprof.Report
---@field id integer
---@field origin string
---@field pid integer
---@field hostname string
---@field running boolean
---@field mode 'D'|'L'|'C'
---@field interval? number milliseconds; not for the heap
---@field every? integer bytes; for the heap
---@field view? 'live'|'allocated'|'native'|'retained' for the heap
---@field type? string of a file with another tool's values, such as 'delay'
---@field unit? string of those values
---@field clock string
---@field engine string
---@field timer? 'perf'|'tick'|'mixed' not for the heap or a file
---@field warnings string[]
---@field started string
---@field duration number
---@field cpu_seconds number
---@field other_threads_cpu_seconds number
---@field threads {name: string, tid: integer, cpu_seconds: number}[] the busiest first
---@field samples integer
---@field overruns integer
---@field dropped integer
---@field truncated integer
---@field outside_vm integer
---@field blocked integer
---@field idle integer
---@field parked integer
---@field vmstate table<string, integer>

---@class ljprof.DumpOptions
---@field format? string
---@field path? string
---@field label? string key:value, to keep only such samples
---@field max_samples? integer
---@field id? integer for ljprof.dump()
---@field from? number|string for the history: '-10m', '03:12', RFC 3339, Unix seconds, or negative seconds
---@field to? number|string
---@field view? string for the heap: live, allocated, native or retained
---@field max_pause? number|string for the view retained: milliseconds for which the host may be paused
---@field request? integer for slow requests: the id of one

---@class ljprof.SlowRequest
---@field id integer
---@field pid integer
---@field started string
---@field duration number seconds
---@field running boolean
---@field archived? true it is from the history's directory
---@field labels table<string, string>
---@field downloads table<string, string> by format, a route of the server

---@class ljprof.Memory
---@field rss integer bytes, as are all others
---@field lua_heap integer
---@field malloc integer
---@field mcode integer
---@field ljprof integer
---@field memtx? integer on Tarantool
---@field vinyl? integer
---@field runtime? integer

---@class ljprof.MemoryPoint: ljprof.Memory
---@field time number Unix seconds
---@field pid integer

---@class ljprof.JitSite
---@field function string
---@field file string
---@field line integer where the trace starts
---@field state 'blacklisted'|'aborting'|'stitched'|'off'
---@field share number percent of the CPU samples
---@field reason string
---@field at? {file: string, line: integer} where it fails, if that is known
---@field aborts integer
---@field advice string

---@class ljprof.JitReport
---@field enabled boolean the compiler is on
---@field running boolean its events are being recorded
---@field traces integer
---@field flushes integer
---@field cpu_seconds number of the samples that rank the sites
---@field warnings string[]
---@field sites ljprof.JitSite[] the costliest first

---@class ljprof.Jit
---@field start fun(): true?, string?, integer?
---@field stop ljprof.Stop
---@field report fun(): ljprof.JitReport?, string?, integer?

---@alias ljprof.Stop fun(): true?, string?, integer?
---@alias ljprof.GetReport fun(): ljprof.Report?, string?, integer?
---@alias ljprof.Dump fun(options?: ljprof.DumpOptions): string|true|nil, string?, integer?

---@class ljprof.Server
---@field port integer
---@field url string
---@field serial integer
local Server = {}
Server.__index = Server

---@return true?, string?, integer?
function Server:close()
    return core.close({serial = self.serial})
end

---@class ljprof.Kind
---@field stop ljprof.Stop
---@field report ljprof.GetReport
---@field dump ljprof.Dump

---@class ljprof.History: ljprof.Kind
---@field start fun(options?: ljprof.HistoryOptions): true?, string?, integer?
---@field memory fun(options?: {from?: number|string, to?: number|string}): ljprof.MemoryPoint[]?, string?, integer?

---@class ljprof.Heap: ljprof.Kind
---@field start fun(options?: {every?: integer, native?: boolean}): true?, string?, integer?

---@class ljprof.Requests: ljprof.Kind
---@field start fun(options?: {slower_than?: number, keep?: integer, interval?: number}): true?, string?, integer?
---@field list fun(): ljprof.SlowRequest[]?, string?, integer?

---@class ljprof
---@field history ljprof.History
---@field heap ljprof.Heap
---@field requests ljprof.Requests
---@field jit ljprof.Jit
---@field parked ljprof.Dump where each fiber or request waits now
local ljprof = {}

for _, kind in ipairs(core.kinds) do
    if kind.name then
        local dump = kind.dumps and kind.dump or nil
        ljprof[kind.name] = kind.starts and {start = kind.start, stop = kind.stop, report = kind.report, dump = dump}
            or dump
    end
end

---@type string
ljprof.version = core.version

-- Loaded now, so that a start of the compiler's log over HTTP reads no file on the application's thread.
require('ljprof.trace_events')
ljprof.jitdump = require('ljprof.jitdump')

---Adds the calling thread's VM to those that are sampled, until either ends.
---@type fun(): true?, string?, integer?
ljprof.attach = core.attach

---@type fun(options?: ljprof.StartOptions): true?, string?, integer?
ljprof.start = core.start

---@type fun(options?: {id?: integer}): true?, string?, integer?
ljprof.stop = core.stop

---@type fun(options?: {id?: integer}): ljprof.Report?, string?, integer?
ljprof.report = core.report

---Returns the profile's bytes, or true once they are written to `path`.
---@type ljprof.Dump
ljprof.dump = core.dump

---@type fun(): string?, string?, integer?
ljprof.stack = core.stack

---@type fun(options?: {signals?: (string|integer)[]}): true?, string?, integer?
ljprof.on_crash = core.on_crash

local is_tarantool = rawget(_G, '_TARANTOOL') ~= nil
if is_tarantool then
    core.find_fibers(nil, require('fiber').name(), require('fiber').id())
    require('ljprof.host_memory')
end

local function listen_for_vm_calls()
    if is_tarantool then
        require('ljprof.vm_call_fiber').start()
    end
end

---@type fun(): ljprof.Memory?, string?, integer?
ljprof.memory = core.memory

local start_history = ljprof.history.start
function ljprof.history.start(options)
    listen_for_vm_calls()
    return start_history(options)
end

ljprof.history.memory = core.history_memory
ljprof.requests.list = core.requests_list

ljprof.label = labels.label
ljprof.with_labels = labels.with_labels

---@type ljprof.Server?
local current

---@return ljprof.Server?, string?, integer?
function ljprof.server()
    local server, message, errno = core.server()
    if not server then
        return nil, message, errno
    end
    if not current or current.serial ~= server.serial then
        current = setmetatable(server, Server)
    end
    return current
end

---@param options? ljprof.ServeOptions
---@return ljprof.Server?, string?, integer?
function ljprof.serve(options)
    local server, message, errno = core.serve(options)
    if not server then
        return nil, message, errno
    end
    listen_for_vm_calls()
    return ljprof.server()
end

return ljprof
