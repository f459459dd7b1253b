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

local ljprof = {}

---@type string
ljprof.version = core.version

ljprof.jit = require('ljprof.jit')
ljprof.jitdump = require('ljprof.jitdump')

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

ljprof.history = {
    ---@param options? ljprof.HistoryOptions
    ---@return true?, string?, integer?
    start = function(options)
        listen_for_vm_calls()
        return core.history_start(options)
    end,
    ---@type fun(options?: {from?: number|string, to?: number|string}): ljprof.MemoryPoint[]?, string?, integer?
    memory = core.history_memory,
    ---@type ljprof.Stop
    stop = core.history_stop,
    ---@type ljprof.GetReport
    report = core.history_report,
    ---@type ljprof.Dump
    dump = core.history_dump,
}

ljprof.heap = {
    ---@type fun(options?: {every?: integer, native?: boolean}): true?, string?, integer?
    start = core.heap_start,
    ---@type ljprof.Stop
    stop = core.heap_stop,
    ---@type ljprof.GetReport
    report = core.heap_report,
    ---@type ljprof.Dump
    dump = core.heap_dump,
}

ljprof.requests = {
    ---@type fun(options?: {slower_than?: number, keep?: integer, interval?: number}): true?, string?, integer?
    start = core.requests_start,
    ---@type ljprof.Stop
    stop = core.requests_stop,
    ---@type ljprof.GetReport
    report = core.requests_report,
    ---@type fun(): ljprof.SlowRequest[]?, string?, integer?
    list = core.requests_list,
    ---@type ljprof.Dump
    dump = core.requests_dump,
}

---Where each fiber or request waits now.
---@type ljprof.Dump
ljprof.parked = core.parked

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
