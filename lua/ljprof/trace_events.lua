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

---@class ljprof.TraceHook
---@field attach function the VM's own jit.attach
---@field wrapper function
---@field slot? integer the key of trace events among the VM's handlers
---@field front? function what we have put there
---@field other? function the application's handler

---@type ljprof.TraceHook?
local hook

---@return table<integer, function>
local function event_handlers()
    return registry._VMEVENTS or {}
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

---Gives the slot back to the application's handler, unless yet another has taken it.
---@param it ljprof.TraceHook
local function step_back(it)
    if it.slot and event_handlers()[it.slot] == it.front then
        event_handlers()[it.slot] = it.other
    end
end

---A lone listener gets the slot itself, since a call through Lua would double the cost of an event.
---@param it ljprof.TraceHook
local function step_in_front(it)
    local before, marker = {}, function() end
    for key, handler in pairs(event_handlers()) do
        before[key] = handler
    end
    it.attach(marker, 'trace')
    for key, handler in pairs(event_handlers()) do
        if handler == marker then
            it.slot, it.other = key, before[key]
        end
    end
    it.front = it.other
    for _, listener in pairs(listeners) do
        it.front = in_turn(listener, it.front)
    end
    event_handlers()[it.slot] = it.front
end

---@return ljprof.TraceHook
local function wrap_attach()
    local it = {attach = rawget(jit, 'attach')}
    ---@param ... any
    function it.wrapper(...)
        if hook ~= it then
            it.attach(...)
            return
        end
        step_back(it)
        local is_done, failure = pcall(it.attach, ...)
        step_in_front(it)
        if not is_done then
            error(failure, 2)
        end
    end
    return it
end

---@param name string
---@param listener function? gets the arguments that jit.attach() gives; nil ends the listening
---@return function? previous
function trace_events.listen(name, listener)
    local previous, it = listeners[name], hook or wrap_attach()
    listeners[name] = listener
    step_back(it)
    if next(listeners) then
        step_in_front(it)
        if not hook then
            hook = it
            rawset(jit, 'attach', it.wrapper)
        end
    elseif hook then
        hook = nil
        if rawget(jit, 'attach') == it.wrapper then
            rawset(jit, 'attach', it.attach)
        end
    end
    return previous
end

registry[KEY] = trace_events
return trace_events
