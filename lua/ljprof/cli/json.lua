-- Reads the JSON that the module writes, and writes that of the command. Plain LuaJIT has no library for it.
local json = {}

local SPACE = (' '):byte()
local ESCAPED = {b = '\b', f = '\f', n = '\n', r = '\r', t = '\t'}
local QUOTE, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT, ZERO, NINE = ('",[]{}09'):byte(1, -1)

---@param code integer below 0x10000
---@return string
local function encode_utf8(code)
    if code < 0x80 then
        return string.char(code)
    elseif code < 0x800 then
        return string.char(0xc0 + math.floor(code / 64), 0x80 + code % 64)
    end
    return string.char(0xe0 + math.floor(code / 4096), 0x80 + math.floor(code / 64) % 64, 0x80 + code % 64)
end

---@param text string
---@param at integer past the opening quote
---@return string, integer next
local function read_string(text, at)
    local parts = {}
    while true do
        local stop = assert(text:find('["\\]', at))
        parts[#parts + 1] = text:sub(at, stop - 1)
        if text:byte(stop) == QUOTE then
            return table.concat(parts), stop + 1
        end
        local letter = text:sub(stop + 1, stop + 1)
        if letter == 'u' then
            parts[#parts + 1], at = encode_utf8(tonumber(text:sub(stop + 2, stop + 5), 16)), stop + 6
        else
            parts[#parts + 1], at = ESCAPED[letter] or letter, stop + 2
        end
    end
end

local read_value

---@param text string
---@param at integer past the opening bracket
---@return any[], integer next
local function read_list(text, at)
    local list, count = {}, 0
    while text:byte(at) ~= CLOSE_LIST do
        -- Millions of whole numbers are read here, in a loop that compiles.
        local value, stop, byte = 0, at, text:byte(at)
        while byte >= ZERO and byte <= NINE do
            value, stop = value * 10 + (byte - ZERO), stop + 1
            byte = text:byte(stop)
        end
        if byte ~= COMMA then
            value, stop = read_value(text, at)
        end
        list[count], count = value, count + 1
        at = text:byte(stop) == COMMA and stop + 1 or stop
    end
    return list, at + 1
end

---@param text string
---@param at integer
---@return any, integer next
function read_value(text, at)
    at = text:byte(at) == SPACE and at + 1 or at
    local first = text:byte(at)
    if first == QUOTE then
        return read_string(text, at + 1)
    elseif first == OPEN_LIST then
        return read_list(text, at + 1)
    elseif first ~= OPEN_OBJECT then
        local word = assert(text:match('^[%w.+-]+', at))
        return tonumber(word) or word == 'true', at + #word
    end
    local object = {}
    at = at + 1
    while text:byte(at) ~= CLOSE_OBJECT do
        local key, colon = read_string(text, at + 1)
        object[key], at = read_value(text, colon + 1)
        at = text:byte(at) == COMMA and at + 1 or at
    end
    return object, at + 1
end

---Lists start at 0, so that the ids of a profile are their indexes.
---@param text string with no space between its tokens, other than one after a colon
---@return any
function json.decode(text)
    return (read_value(text, 1))
end

---@param value string|number|boolean
---@return string
function json.encode(value)
    if type(value) == 'number' then
        return (('%.6f'):format(value):gsub('%.?0+$', ''):gsub('^%-0$', '0'))
    elseif type(value) == 'boolean' then
        return tostring(value)
    end
    ---@param character string
    ---@return string
    local function escape(character)
        return ('\\u%04x'):format(character:byte(-1))
    end
    return '"' .. value:gsub('["\\]', '\\%0'):gsub('[%z\1-\31\127]', escape):gsub('\194[\128-\159]', escape) .. '"'
end

---@param rows table<string, any>[]
---@param keys string[] in the order in which to write them
---@return string list with an object on each line
function json.encode_rows(rows, keys)
    local lines = {}
    for i, row in ipairs(rows) do
        local members = {}
        for j, key in ipairs(keys) do
            members[j] = ('"%s": %s'):format(key, json.encode(row[key]))
        end
        lines[i] = '\n  {' .. table.concat(members, ', ') .. '}'
    end
    return '[' .. table.concat(lines, ',') .. '\n]'
end

return json
