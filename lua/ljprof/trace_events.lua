-- Shares the VM's one handler of trace events.
--
-- While anything listens, our handler stands in front of any other, such as jit.v's, and steps back in after each
-- call of jit.attach(). The functions that run for an event take `...` and have no loops, so the compiler never
-- counts them towards a trace.

-- In the registry, so that a reloaded module can undo what an earlier one did, and the C half can find it.
local KEY = 'ljprof.trace_events'
local registry = debug.getregistry()
if registry[KEY] then
    return registry[KEY]
end

local core = require('ljprof.core')

local trace_events = {}

-- The application's handler stays among the VM's, under a key of no event, so that jit.attach() can detach it.
local OTHER = 'ljprof.other'

---@type table<string, function>
local listeners = {}

---@class ljprof.TraceHook
---@field attach function jit.attach as we found it
---@field wrapper? function what replaces that, if it is not written in C
---@field handlers table<integer|string, function> the VM's
---@field slot integer the key of trace events among them
---@field alone? function calls the listeners
---@field shared? function calls the application's handler too

---@type ljprof.TraceHook?
local hook

---@param first function
---@param rest function?
---@return function
local function in_turn(first, rest)
    return rest and function(...)
        first(...)
        rest(...)
    end or first
end

---@param it ljprof.TraceHook
local function note_other(it)
    local found = it.handlers[it.slot]
    if found and found ~= it.alone and found ~= it.shared then
        it.handlers[OTHER] = found
    end
end

---A lone listener gets the slot itself, since a call through Lua would double the cost of an event.
---@param it ljprof.TraceHook
local function take_slot(it)
    it.handlers[it.slot] = it.handlers[OTHER] and it.shared or it.alone
end

local function after_attach()
    if hook then
        note_other(hook)
        take_slot(hook)
    end
end

---@return ljprof.TraceHook
local function hook_in()
    local it, before, marker = {attach = rawget(jit, 'attach')}, {}, function() end
    for key, handler in pairs(registry._VMEVENTS or {}) do
        before[key] = handler
    end
    it.attach(marker, 'trace')
    it.handlers = registry._VMEVENTS
    for key, handler in pairs(it.handlers) do
        if handler == marker then
            it.slot = key
        end
    end
    it.handlers[it.slot] = before[it.slot]
    if not core.follow_attach(nil, it.attach, after_attach) then
        it.wrapper = in_turn(it.attach, after_attach)
        rawset(jit, 'attach', it.wrapper)
    end
    return it
end

---@param it ljprof.TraceHook
local function hook_out(it)
    it.handlers[it.slot], it.handlers[OTHER] = it.handlers[OTHER], nil
    if not it.wrapper then
        core.follow_attach(nil, it.attach, nil)
    elseif rawget(jit, 'attach') == it.wrapper then
        rawset(jit, 'attach', it.attach)
    end
end

---@param name string
---@param listener function? gets the arguments that jit.attach() gives; nil ends the listening
---@return function? previous
function trace_events.listen(name, listener)
    local previous, all = listeners[name], nil
    listeners[name] = listener
    for _, each in pairs(listeners) do
        all = in_turn(each, all)
    end
    local it = hook or all and hook_in()
    if not it then
        return previous
    end
    note_other(it)
    hook = all and it
    if not all then
        hook_out(it)
        return previous
    end
    it.alone = all
    it.shared = in_turn(all, function(...)
        local other = it.handlers[OTHER]
        if other then
            other(...)
        end
    end)
    take_slot(it)
    return previous
end

registry[KEY] = trace_events
return trace_events
