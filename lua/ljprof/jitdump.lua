-- Names compiled code for Linux perf. A failure returns nil, a message and an errno value.
--
-- The VM has one handler for trace events. So while this runs, its handler stands in front of any
-- other, such as jit.v's, and jit.attach() is wrapped to keep it there.
local core = require('ljprof.core')

local jitdump = {}

-- In the registry, so that a reloaded module can undo what an earlier one did.
local UNHOOK = 'ljprof.jitdump.unhook'

---@return table<integer, function>
local function event_handlers()
    return debug.getregistry()._VMEVENTS or {}
end

---@return fun() unhook
local function hook()
    local attach = rawget(jit, 'attach')
    local is_hooked, other, slot = true, nil, 0

    ---@param event string
    ---@param number integer
    ---@param ... any
    local function on_trace(event, number, ...)
        if event == 'stop' or event == 'flush' then
            core.jitdump_trace(nil, number)
        end
        if other then
            other(event, number, ...)
        end
    end

    local function step_in_front()
        local before = {}
        for key, handler in pairs(event_handlers()) do
            before[key] = handler
        end
        attach(on_trace, 'trace')
        for key, handler in pairs(event_handlers()) do
            if handler == on_trace then
                slot, other = key, before[key]
            end
        end
    end

    ---@param ... any
    local function wrapper(...)
        if not is_hooked then
            attach(...)
            return
        end
        event_handlers()[slot] = other
        local is_done, failure = pcall(attach, ...)
        step_in_front()
        if not is_done then
            error(failure, 2)
        end
    end

    step_in_front()
    rawset(jit, 'attach', wrapper)
    return function()
        is_hooked = false
        if event_handlers()[slot] == on_trace then
            event_handlers()[slot] = other
        end
        if rawget(jit, 'attach') == wrapper then
            rawset(jit, 'attach', attach)
        end
    end
end

---@param options? {dir?: string, map?: boolean}
---@return true?, string?, integer?
function jitdump.start(options)
    local registry = debug.getregistry()
    -- First, so that no trace falls between those that exist and those that are announced.
    local was_hooked = registry[UNHOOK] ~= nil
    registry[UNHOOK] = registry[UNHOOK] or hook()
    local is_started, message, errno = core.jitdump_start(options)
    if is_started then
        return true
    elseif not was_hooked then
        jitdump.stop()
    end
    return nil, message, errno
end

---Also returns the first failure to write, if there was one.
---@return true?, string?, integer?
function jitdump.stop()
    local registry = debug.getregistry()
    if registry[UNHOOK] then
        registry[UNHOOK]()
        registry[UNHOOK] = nil
    end
    return core.jitdump_stop()
end

return jitdump
