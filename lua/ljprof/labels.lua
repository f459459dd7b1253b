-- Tags samples with labels. All that runs for a known label can be compiled; module/reading/labels/coroutine_labels.h
-- explains how samples find the labels.
local core = require('ljprof.core')

-- The label table refers to what this module holds, so a reloaded ljprof goes on with the first copy.
local registry = debug.getregistry()
if registry[core.labels_key] then
    return registry[core.labels_key]
end

local EINVAL = 22
-- As in module/reading/labels/.
local TEXT_MAX, BARE_MAX, SCOPED_MAX = 128, 6, 16
local RESERVED = {vmstate = true, trace = true, elapsed = true, worker = true}

local INVALID = '[invalid]'

-- Unlike getmetatable(), it is not misled by a __metatable field.
local metatable_of = debug.getmetatable

local labels = {}
registry[core.labels_key] = labels

---@class ljprof.LabelKey
---@field pairs table<any, integer> by value; this also keeps the strings alive
---@field none integer
---@field overflow? integer once the key has run out of values

---@type table<string, ljprof.LabelKey?>
local keys = {}

-- The FFI cannot pass a table, so push() finds it here.
---@type {given: any}
local holder = {given = false}

-- The C functions and their first argument. Where the VM cannot be read, labels do nothing.
---@type any, any, any, any, any
local calls, label_table, set, push, pop

---@param ... any
---@return any ...
local function pass(...)
    return ...
end

---The marker: a scope's labels hold while this frame is on the stack.
---@param count integer of its labels
---@param ... any the function and its arguments
---@return any ... as from pcall()
local function labelled(count, ...)
    -- The test leaves a snapshot here, by which a sample in compiled code sees this frame.
    if count == 0 then
        return pcall(...)
    end
    return pass(pcall(...))
end

---@param count integer
---@param is_done boolean
---@param ... any
---@return any ...
local function close(count, is_done, ...)
    -- This test leaves a snapshot too, without the marker's frame.
    if count > 0 then
        pop(label_table)
    end
    if not is_done then
        error((...), 0)
    end
    return ...
end

---@return string? failure
---@return integer? errno
local function connect()
    local has_ffi, ffi = pcall(require, 'ffi')
    local failure, errno
    if has_ffi then
        calls, failure, errno = core.label_calls(nil, labelled, holder, labels.with_labels, close, pass)
    end
    if calls then
        ---@type any
        local fields = ffi.cast([[struct {
            void *label_table;
            int (*set)(void *, int);
            int (*push)(void *);
            void (*pop)(void *);
        } *]], calls)
        label_table, set, push, pop = fields.label_table, fields.set, fields.push, fields.pop
    end
    return failure, errno
end

---@param problem any
local function warn(problem)
    pcall(core.label_warn, nil, problem)
end

---For a value that is no string, number or boolean.
---@param key string
---@param value any
---@return string
local function text_of(key, value)
    local kind, metatable = type(value), metatable_of(value)
    local problem = 'is a ' .. kind .. ' with no __tostring'
    if metatable and rawget(metatable, '__tostring') then
        local is_done, text = pcall(tostring, value)
        if not is_done or type(text) ~= 'string' then
            problem = 'has a __tostring that failed'
        elseif kind ~= 'cdata' then
            return text
        elseif text:find('^cdata<void %*>: NULL$') then
            return ''
        elseif not text:find('^cdata<') and not text:find('^ctype<') then
            -- So that an id reads the same as a number and as a 64-bit integer.
            return text:match('^(%-?%d+)U?LL$') or text
        end
    end
    warn(("'%s' %s, and shows as %s"):format(key, problem, INVALID))
    return INVALID
end

---@param key any
---@return ljprof.LabelKey?, string?, integer?
local function add_key(key)
    if type(key) ~= 'string' or #key > TEXT_MAX or not key:find('^[^%z%c:]+$') then
        local shown = type(key) == 'string' and ('%q'):format(key:sub(1, 60)) or 'a ' .. type(key)
        return nil, ("a label's key is %s, but must be a string of 1 to %d bytes, with no ':' or control character")
            :format(shown, TEXT_MAX), EINVAL
    elseif RESERVED[key] then
        return nil, ("label '%s' is one that ljprof sets itself; choose another key"):format(key), EINVAL
    end
    local none, message, errno = core.label_pair(nil, key, '')
    if not none then
        return nil, message, errno
    end
    if not next(keys) then
        message, errno = connect()
    end
    if message then
        return nil, message, errno
    end
    keys[key] = {pairs = {[''] = none}, none = none}
    core.label_cache(nil, key, '', none, calls)
    return keys[key], nil, nil
end

---@param key any
---@param value any
---@return integer? pair
---@return any known_as the value that stands for it, or else a message
---@return integer? errno
local function intern(key, value)
    local known, message, errno = keys[key], nil, nil
    if not known then
        known, message, errno = add_key(key)
    end
    local kind = type(value)
    if not known then
        return nil, message, errno
    elseif kind == 'nil' then
        return known.none, '', nil
    elseif kind ~= 'string' and kind ~= 'number' and kind ~= 'boolean' then
        value, kind = text_of(key, value), 'string'
    end
    local text = tostring(value):sub(1, TEXT_MAX)
    local known_as = (kind == 'string' or value ~= value) and text or value
    local pair = known.pairs[known_as] or known.overflow
    if not pair then
        local is_overflow
        pair, is_overflow = core.label_pair(nil, key, (text:gsub('%z', ' ')))
        if is_overflow then
            known.overflow = pair
        else
            known.pairs[known_as] = pair
        end
    end
    core.label_cache(nil, key, known_as, pair, calls)
    return pair, known_as, nil
end

---Lets new values have the places of old ones, once a key is full.
local function recycle()
    local is_full = false
    for _, known in next, keys do
        is_full = is_full or known.overflow ~= nil
    end
    if is_full and core.label_recycle(nil, calls) then
        for key, known in next, keys do
            known.pairs, known.overflow = {[''] = known.none}, nil
            core.label_cache(nil, key, '', known.none, calls)
        end
    end
end

---Labels the calling coroutine, or on nginx its request, until it is called again with no value.
---@param key string
---@param value? any
---@return true?, string?, integer?
function labels.label(key, value)
    local known, message, errno = keys[key], nil, nil
    ---@type integer?
    local pair = known and (type(value) == 'nil' and known.none or known.pairs[value] or known.overflow)
    if not pair then
        pair, message, errno = intern(key, value)
    end
    if not pair then
        return nil, message, errno
    end
    local outcome = set and set(label_table, pair)
    if outcome == -1 then
        recycle()
        outcome = set(label_table, (intern(key, value)))
    end
    if outcome == 0 then
        return nil, ("label '%s' is one too many; a coroutine has %d at most"):format(key, BARE_MAX), EINVAL
    end
    return true, nil, nil
end

---Those of the labels that can be set, as the label table knows them.
---@param given any
---@return table?
local function prepare(given)
    if type(given) ~= 'table' then
        return warn('the labels must be a table, not a ' .. type(given))
    end
    recycle()
    local copy, count = {}, 0
    for key, value in next, given do
        local pair, known_as = intern(key, value)
        if not pair then
            warn(known_as)
        elseif count == SCOPED_MAX then
            warn(('with_labels takes %d labels at most'):format(SCOPED_MAX))
        else
            copy[key], count = known_as, count + 1
        end
    end
    if count > 0 and not push then
        warn('labels need the FFI, and a VM whose memory ljprof can read')
    end
    return copy
end

---For labels that the label table does not know as they are. Nothing that fails here may reach the application.
---@param given any
---@param is_retry? boolean
---@return integer count
local function push_slowly(given, is_retry)
    local is_done, copy = pcall(prepare, given)
    if not is_done then
        warn(copy)
    end
    if not (is_done and copy and push) then
        return 0
    end
    holder.given = copy
    local count = push(label_table)
    -- One of these labels has only now filled its key.
    if count < 0 and not is_retry then
        return push_slowly(given, true)
    end
    return math.max(count, 0)
end

---Calls `fn(...)` under the labels, whatever is wrong with them, and returns or raises what it does.
---@param given table<string, any>
---@param fn function
---@param ... any
---@return any, any, any ...
function labels.with_labels(given, fn, ...)
    if type(fn) ~= 'function' and not metatable_of(fn) then
        return nil, 'with_labels needs a function to call, not a ' .. type(fn), EINVAL
    end
    holder.given = given
    ---@type integer
    local count = push and type(given) == 'table' and rawget(given, 1) == nil and push(label_table) or -1
    if count < 0 then
        count = push_slowly(given)
    end
    return close(count, labelled(count, fn, ...))
end

return labels
