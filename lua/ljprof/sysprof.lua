-- A drop-in for Tarantool's misc.sysprof, on any LuaJIT.
local ljprof = require('ljprof')

local EINVAL = 22

local sysprof = {available = true}

---@param details string
---@return nil, string, integer
local function misuse(details)
    return nil, 'profiler misuse: ' .. details, EINVAL
end

---Unknown options are ignored, as misc.sysprof ignores them.
---@param options? {mode?: string, interval?: number, path?: string}
---@return true?, string?, integer?
function sysprof.start(options)
    if options == nil then
        options = {}
    elseif type(options) ~= 'table' then
        return misuse('options must be a table, not a ' .. type(options))
    end
    local mode, interval, path = options.mode, options.interval, options.path
    if type(interval) == 'number' and interval < 1 then
        return misuse(("option 'interval' is %s, but must be at least 1"):format(interval))
    end
    local started, message, errno = ljprof.start({
        mode = mode == nil and 'D' or mode,
        interval = interval,
        path = path == nil and 'sysprof.bin' or path,
    })
    if errno == EINVAL then
        return misuse(message --[[@as string]])
    elseif not started then
        return nil, message, errno
    end
    return true
end

---@return true?, string?, integer?
function sysprof.stop()
    return ljprof.stop()
end

---@return ljprof.Report?, string?, integer?
function sysprof.report()
    return ljprof.report()
end

---Sets the global misc.sysprof, unless the host has one.
---@return table sysprof what misc.sysprof now is
function sysprof.install()
    local misc = rawget(_G, 'misc') or {}
    rawset(_G, 'misc', misc)
    misc.sysprof = misc.sysprof or sysprof
    return misc.sysprof
end

return sysprof
