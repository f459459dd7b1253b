-- Which frames the application's view keeps. web/application.js has the same rules.
local profiles = require('ljprof.cli.profile')

local application = {}

--- A stack's innermost frame counts for what shows its caller, is a callee of that, or has only start-up callers.
application.FOLDED, application.KEPT, application.OUTERMOST = 0, 1, 2

--- Shows the empty stack, and so holds all that is under no outermost frame.
application.NO_LUA_CALLER = '[no Lua caller]'

local VM_LIBRARIES = ' aux base bit buffer debug ffi io jit math os package string table '
--- The VM's static functions that are often hot.
local VM_STATICS = {func_newL = true, newtab = true, rehashtab = true, resizestack = true}
--- All native code under these is the VM's own work.
local VM_MARKERS = {['[GC]'] = true, ['[JIT compiler]'] = true, ['[trace exit]'] = true}
--- With debug information, one call of libm is a dozen inlined frames, whose shares differ from run to run.
local MATH_SOURCE = 'sysdeps/ieee754/'

---@param name string of a native function
---@param file string
---@return any
local function is_internal(name, file)
    if ('+' .. name):find('%+0x[0-9a-f]+$') or name:find('^lj_') or name:find('^luaJIT_') then
        return true
    elseif file == '' then
        -- A library may have such names too, if its source is known.
        return name:find('^luaL?_[a-z]+$') or VM_STATICS[name]
    end
    local library = ('/' .. file):match('/lib_(%l+)%.c$')
    return ('/' .. file):find('/lj_[%w_]+%.[chS]$') or (library and VM_LIBRARIES:find(' ' .. library .. ' '))
end

---@param profile ljprof.cli.Profile
---@return table<integer, true>? functions on the way to a stack's first Lua frame; nil without Lua
local function find_start_up(profile)
    local callers, frames, function_of = profile.stacks.caller, profile.stacks.frame, profile.frames['function']
    local has_lua, leads_to_lua, is_start_up = {}, {}, {}
    for stack, caller in ipairs(callers) do
        has_lua[stack] = has_lua[caller] or profile.functions.kind[function_of[frames[stack]]] <= profiles.BUILTIN
        leads_to_lua[stack] = false
    end
    for stack = #callers, 1, -1 do
        if has_lua[stack] or leads_to_lua[stack] then
            leads_to_lua[callers[stack]] = true
        end
        if leads_to_lua[stack] and not has_lua[stack] then
            is_start_up[function_of[frames[stack]]] = true
        end
    end
    return leads_to_lua[0] and is_start_up or nil
end

---Start-up frames are left out. The VM's internals, unnamed native frames and `[compiled]` count for the
---nearest frame that is kept.
---@param profile ljprof.cli.Profile
---@return integer[] roles by stack
function application.roles(profile)
    local functions, function_of = profile.functions, profile.frames['function']
    local names, is_hidden, hides_callees, is_vm_builtin = {}, {}, {}, {}
    for id, kind in ipairs(functions.kind) do
        local name, file = profile.strings[functions.name[id]], profile.strings[functions.file[id]]
        names[id] = name
        is_hidden[id] = kind == profiles.NATIVE and is_internal(name, file)
        hides_callees[id] = VM_MARKERS[name] or file:find(MATH_SOURCE, 1, true)
        -- These do their work in the VM's static functions, which only a known source tells from a library's.
        is_vm_builtin[id] = kind == profiles.BUILTIN and (name:find('^string%.') or name:find('^table%.'))
    end
    local is_start_up = find_start_up(profile)
    -- Only the interpreter has a frame for an FFI call, which would split one leak in two.
    local is_own_work = {['[compiled]'] = true, ['ffi.__call'] = profile.report.view == 'native'}
    local roles, is_inside, owners = {}, {}, {[0] = 0}
    for stack, caller in ipairs(profile.stacks.caller) do
        local id, owner = function_of[profile.stacks.frame[stack]], owners[caller]
        local kind = functions.kind[id]
        local is_folded
        if kind == profiles.NATIVE then
            local is_owners_work = hides_callees[owner] or (is_vm_builtin[owner] and functions.file[id] == 0)
            is_folded = is_hidden[id] or is_owners_work or (owner == 0 and is_start_up and is_start_up[id])
        else
            is_folded = is_own_work[names[id]] and owner ~= 0 and functions.kind[owner] <= profiles.BUILTIN
        end
        -- A marker that has no caller, such as [truncated], may stand for Lua frames.
        local opens = kind <= profiles.BUILTIN or not is_start_up or (kind == profiles.MARKER and caller == 0)
        roles[stack] = is_folded and application.FOLDED
            or (opens and not is_inside[caller] and application.OUTERMOST or application.KEPT)
        is_inside[stack] = is_inside[caller] or roles[stack] == application.OUTERMOST
        owners[stack] = is_folded and owner or id
    end
    return roles
end

---The roles that keep every frame. Compiled code is still its function's own time.
---@param profile ljprof.cli.Profile
---@return integer[] roles by stack
function application.native_roles(profile)
    local roles = {}
    for stack, caller in ipairs(profile.stacks.caller) do
        local name = profile.strings[profile.functions.name[profile.frames['function'][profile.stacks.frame[stack]]]]
        roles[stack] = caller == 0 and application.OUTERMOST
            or (name == '[compiled]' and application.FOLDED or application.KEPT)
    end
    return roles
end

return application
