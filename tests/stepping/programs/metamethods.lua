-- Metamethods, which return through continuations.
local function never() end
local function helper(x) return x end
local function index(_, key) return key == 'function' and never or helper(1) + 1 end
local function newindex(self, key, value) rawset(self, key .. '_', value) end
local function add() return 3 end
local function concat() return 'joined' end
local function less() return true end
local function equal() return false end
local function call(_, ...) return (select('#', ...)) end
local function show() return 'object' end

local meta = {
    __index = index, __newindex = newindex, __add = add, __concat = concat, __lt = less, __eq = equal,
    __call = call, __tostring = show,
}

local function calling(object) return object(1, 2) end

local function operators(a, b)
    a.field = a.number
    return (a['function'] and 1) + (a + b) + #('x' .. a .. 'y') + (a < b and 1 or 0) + (a == b and 1 or 0)
end

local function main()
    local sum = 0
    for _ = 1, 3 do
        local a, b = setmetatable({}, meta), setmetatable({}, meta)
        sum = sum + operators(a, b) + a(1) + calling(a) + #tostring(a)
    end
    return sum
end

return {main = main, calls = {
    main = 'setmetatable operators call calling tostring show',
    operators = 'index newindex add concat less equal',
    index = 'helper',
    newindex = 'rawset',
    call = 'select',
}}
