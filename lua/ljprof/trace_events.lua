-- Shares the VM's one handler of trace events.
--
-- While anything listens, our handler stands in front of any other, such as jit.v's, and jit.attach() is
-- wrapped to keep it there. The functions that run for an event take `...` and have no loops, so the
-- compiler never counts them towards a trace.

-- In the registry, so that a reloaded module can undo what an earlier one did, and the C half can find it.
local KEY = 'ljprof.trace_events'
local registry = debug.getregistry()
if registry[KEY] then
    return registry[KEY]
end

local trace_events = {}

---@type table<string, function>
local listeners = {}
---@type function?
local call_listeners
---@type fun()?
local unhook

---@return table<integer, function>
local function event_handlers()
    return registry._VMEVENTS or {}
end

---@return fun() unhook
local function hook()
    local attach = rawget(jit, 'attach')
    local is_hooked, other, slot = true, nil, 0

    ---@param ... any
    local function on_trace(...)
        if call_listeners then
            call_listeners(...)
        end
        if other then
            other(...)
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

---@param first function
---@param rest function?
---@return function
local function in_turn(first, rest)
    return rest and function(...)
        first(...)
        rest(...)
    end or first
end

---@param name string
---@param listener function? gets the arguments that jit.attach() gives; nil ends the listening
---@return function? previous
function trace_events.listen(name, listener)
    if listener and not unhook then
        unhook = hook()
    end
    local previous = listeners[name]
    listeners[name] = listener
    local chain
    for _, each in pairs(listeners) do
        chain = in_turn(each, chain)
    end
    call_listeners = chain
    if unhook and not chain then
        unhook()
        unhook = nil
    end
    return previous
end

registry[KEY] = trace_events
return trace_events
