-- Names compiled code for Linux perf. A failure returns nil, a message and an errno value.
local core = require('ljprof.core')
local trace_events = require('ljprof.trace_events')

local jitdump = {}

---@param ... any
local function on_trace(...)
    local event, number = ...
    if event == 'stop' or event == 'flush' then
        core.jitdump_trace(nil, number)
    end
end

---@param options? {dir?: string, map?: boolean}
---@return true?, string?, integer?
function jitdump.start(options)
    -- First, so that no trace falls between those that exist and those that are announced.
    local previous = trace_events.listen('jitdump', on_trace)
    local is_started, message, errno = core.jitdump_start(options)
    if is_started then
        return true
    end
    trace_events.listen('jitdump', previous)
    return nil, message, errno
end

---Also returns the first failure to write, if there was one.
---@return true?, string?, integer?
function jitdump.stop()
    trace_events.listen('jitdump', nil)
    return core.jitdump_stop()
end

return jitdump
