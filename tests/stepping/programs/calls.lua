-- Calls, returns, varargs, tail calls and fast functions. Some results are functions themselves,
-- which overwrite the slot of the function that returns them.
local function never() end
local function none() end
local function one(x) return x + 1 end
local function many(x) return x, x + 1, x + 2 end
local function maker() return never end
local function builtin_maker() return print, never end
local function counting(...) return select('#', ...) + one(1) end
local function passing(...) return counting(...) end
local function tail_to_builtin(x) return tostring(x) end
local function tail(x) return one(x) end

local function fib(n)
    if n < 2 then return n end
    return fib(n - 1) + fib(n - 2)
end

local function iterator(_, i)
    if i < 3 then return i + 1 end
end

local function loops(list)
    local sum = 0
    for _, value in ipairs(list) do sum = sum + value end
    for key in pairs(list) do sum = sum + key end
    for i in iterator, nil, 0 do sum = sum + i end
    return sum
end

local function builtins(x)
    local text = string.sub('abcdef', 2, 4) .. tostring(x) .. type(x)
    return #text + math.floor(x / 2) + math.sin(x) + x % 3 + x ^ 1.5 + (rawget({}, 1) or 0) + assert(x)
end

local function compare(a, b) return a < b end
local function replace(word) return word .. '!' end

local function through_c()
    local list = {3, 1, 2}
    table.sort(list, compare)
    return list[1] + #string.gsub('a b', '%a', replace)
end

local function main()
    local sum = 0
    for i = 1, 3 do
        none()
        local a, _, c, d = many(i)
        sum = sum + a + c + (d or 0) + passing(many(i)) + tail(i) + #tail_to_builtin(i) + fib(4)
        sum = sum + (maker() and 1) + (builtin_maker() and 1) + loops({1, 2}) + builtins(i) + through_c()
    end
    return sum
end

-- Tarantool 3 wraps pairs and ipairs in Lua.
local possible = {loops = 'next', pairs = 'debug.getmetatable type', ipairs = 'debug.getmetatable type'}

return {main = main, possible = possible, calls = {
    main = 'none many passing counting tail one tail_to_builtin tostring fib maker builtin_maker loops builtins '
        .. 'through_c',
    counting = 'select one',
    fib = 'fib',
    loops = 'ipairs pairs iterator',
    builtins = 'string.sub tostring type math.floor math.sin rawget assert',
    through_c = 'table.sort string.gsub',
    ['table.sort'] = 'compare',
    ['string.gsub'] = 'replace',
}}
