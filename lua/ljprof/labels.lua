-- Tags samples with labels. All that runs for a known label can be compiled; module/labels/board.h
-- explains how samples find the labels.
local core = require('ljprof.core')

local EINVAL = 22
-- As in module/labels/.
local TEXT_MAX, BARE_MAX = 128, 6
local RESERVED = {vmstate = true, trace = true, elapsed = true, worker = true}
-- In the registry, since frames of an earlier copy of this module may still be running.
local MARKER = 'ljprof.labels.marker'

local labels = {}

---@class ljprof.LabelKey
---@field pairs table<any, integer> by value
---@field none integer
---@field overflow? integer once the key has run out of values

---@type table<string, ljprof.LabelKey>
local keys = {}

-- The C functions and their first argument. Where the VM cannot be read, labels do nothing.
---@type any, any, any, any
local board, set, push, pop
local is_connected = false

---@generic T
---@param ... T
---@return T ...
local function pass(...)
    return ...
end

---The marker: a scope's labels hold while this frame is on the stack.
---@param depth integer how many pairs the scope has
---@param fn function
---@param ... any
---@return any ...
local function labelled(depth, fn, ...)
    -- The test leaves a snapshot here, by which a sample in compiled code sees this frame.
    if depth == 0 then
        return fn(...)
    end
    return pass(fn(...))
end

local marker = debug.getregistry()[MARKER] or labelled
debug.getregistry()[MARKER] = marker

local function connect()
    local calls = core.label_calls(nil, marker)
    local has_ffi, ffi = pcall(require, 'ffi')
    is_connected = true
    if calls and has_ffi then
        calls = ffi.cast([[struct {
            void *board;
            int (*set)(void *, int);
            int (*push)(void *, int, bool);
            void (*pop)(void *);
        } *]], calls)
        board, set, push, pop = calls.board, calls.set, calls.push, calls.pop
    end
end

---@param key any
---@return ljprof.LabelKey?, string?, integer?
local function add_key(key)
    if type(key) ~= 'string' or #key > TEXT_MAX or not key:find('^[^%c:]+$') then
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
    if not is_connected then
        connect()
    end
    keys[key] = {pairs = {}, none = none}
    return keys[key], nil, nil
end

---@param key any
---@param value any
---@return integer?, string?, integer?
local function add_pair(key, value)
    local known, message, errno = keys[key], nil, nil
    if not known then
        known, message, errno = add_key(key)
    end
    local kind = type(value)
    if not known then
        return nil, message, errno
    elseif (kind == 'nil' or value == '') then
        return known.none, nil, nil
    elseif kind ~= 'string' and kind ~= 'number' and kind ~= 'boolean' then
        return nil, ("label '%s' is a %s, but must be a string, a number or a boolean"):format(key, kind), EINVAL
    end
    local text = tostring(value):sub(1, TEXT_MAX)
    local pair = known.pairs[text] or known.overflow
    if pair then
        return pair, nil, nil
    end
    local is_overflow
    pair, is_overflow = core.label_pair(nil, key, (text:gsub('%z', ' ')))
    if is_overflow then
        known.overflow = pair
    else
        known.pairs[text] = pair
        known.pairs[(kind == 'string' or value ~= value) and text or value] = pair
    end
    return pair, nil, nil
end

---@param key any
---@param value any
---@return integer?, string?, integer?
local function pair_of(key, value)
    local known = keys[key]
    local pair = known and (type(value) == 'nil' and known.none or known.pairs[value])
    if pair then
        return pair, nil, nil
    end
    return add_pair(key, value)
end

---Labels the calling coroutine until it is called again with no value.
---@param key string
---@param value? string|number|boolean
---@return true?, string?, integer?
function labels.label(key, value)
    local pair, message, errno = pair_of(key, value)
    if not pair then
        return nil, message, errno
    elseif set and set(board, pair) == 0 then
        return nil, ("label '%s' is one too many; a coroutine has %d at most"):format(key, BARE_MAX), EINVAL
    end
    return true, nil, nil
end

-- Under another name and without a `for`, which older VMs refuse to compile.
local following = next

---Opens a scope with the pairs from `key` on.
---@param given table
---@param depth integer how many are in it so far
---@param key any
---@param value any
---@return integer?, string?, integer?
local function open(given, depth, key, value)
    if type(key) == 'nil' then
        return depth, nil, nil
    end
    local pair, message, errno = pair_of(key, value)
    if not pair then
        if depth > 0 then
            pop(board)
        end
        return nil, message, errno
    end
    return open(given, depth + (push and push(board, pair, depth == 0) or 0), following(given, key))
end

---@param depth integer
---@param is_done boolean
---@param ... any
---@return any ...
local function close(depth, is_done, ...)
    -- This test leaves a snapshot too, without the marker's frame.
    if depth > 0 then
        pop(board)
    end
    if not is_done then
        error((...), 0)
    end
    return ...
end

---Calls `fn(...)` under the labels, and returns or raises what it does.
---@param given table<string, string|number|boolean>
---@param fn function
---@param ... any
---@return any ...
function labels.with_labels(given, fn, ...)
    if type(given) ~= 'table' then
        return nil, 'the labels must be a table, not a ' .. type(given), EINVAL
    elseif type(fn) ~= 'function' and not (getmetatable(fn) or {}).__call then
        return nil, 'with_labels needs a function to call, not a ' .. type(fn), EINVAL
    end
    local depth, message, errno = open(given, 0, following(given))
    if not depth then
        return nil, message, errno
    elseif depth == 0 then
        return fn(...)
    end
    return close(depth, pcall(marker, depth, fn, ...))
end

return labels
