-- A drop-in for Tarantool's misc.sysprof, on any LuaJIT.
local ljprof = require('ljprof')

local EINVAL = 22

local sysprof = {available = true}

---@param details string
---@return nil, string, integer
local function misuse(details)
    return nil, 'profiler misuse: ' .. details, EINVAL
end

---As misc.sysprof does, it ignores unknown options, an interval that is no number, and the path in mode D.
---@param options? {mode?: string, interval?: number, path?: string}
---@return true?, string?, integer?
function sysprof.start(options)
    if options == nil then
        options = {}
    elseif type(options) ~= 'table' then
        error(("bad argument #1 to 'start' (table expected, got %s)"):format(type(options)), 2)
    end
    local mode, interval, path = options.mode, options.interval, options.path
    if mode == nil then
        mode = 'D'
    elseif mode ~= 'D' and mode ~= 'L' and mode ~= 'C' then
        return misuse("profiler mode must be 'D', 'L' or 'C'")
    end
    if type(interval) ~= 'number' then
        interval = nil
    elseif interval < 1 or interval ~= interval then
        -- Tarantool's words, although it takes 1 too.
        return misuse('profiler interval must be greater than 1')
    end
    if mode == 'D' then
        path = nil
    elseif path == nil then
        path = 'sysprof.bin'
    elseif type(path) ~= 'string' then
        return misuse('profiler path should be a string')
    end
    local started, message, errno = ljprof.start({mode = mode, interval = interval, path = path})
    if started then
        return true
    elseif errno == EINVAL and message ~= 'profiler is running already' then
        return misuse(message --[[@as string]])
    end
    return nil, message, errno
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
