-- A stack that is moved as it grows, steps of the collector, and finalizers.
local finalized = 0

local function deep(depth, ...)
    if depth == 0 then return 0 end
    return deep(depth - 1, ...) + 1
end

local function growing() return deep(40, 1, 2) + 0 end

local function counting() finalized = finalized + 1 end
local function finalize() counting() end

local function allocating()
    local list = {}
    for i = 1, 12 do list[i] = {i, 'text' .. i} end
    return #list
end

local function collecting()
    while finalized == 0 do collectgarbage('step') end
end

-- A whole cycle takes millions of instructions, so all but its end happens before the stepping.
local function prepare()
    finalized = 0
    local function first() finalized = -1 end
    getmetatable(newproxy(true)).__gc = finalize
    getmetatable(newproxy(true)).__gc = first
    collectgarbage('setstepmul', 1)
    while finalized == 0 do collectgarbage('step') end
    finalized = 0
end

local function main()
    collecting()
    collectgarbage('restart')
    return coroutine.wrap(growing)() + allocating() + finalized
end

return {main = main, prepare = prepare, calls = {
    main = 'collecting collectgarbage coroutine.wrap allocating',
    collecting = 'collectgarbage',
    collectgarbage = 'finalize',
    finalize = 'counting',
    ['coroutine.wrap'] = 'growing',
    growing = 'deep',
    deep = 'deep',
}}
