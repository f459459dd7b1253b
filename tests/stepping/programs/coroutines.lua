-- Coroutines that start, yield, nest, return and fail.
local function never() end

local function producer(limit)
    for i = 1, limit do coroutine.yield(i, never) end
    return 0
end

local function pausing() return (coroutine.yield(1)) end

local function nesting()
    local next_value = coroutine.wrap(producer)
    local sum = next_value(2) + next_value() + next_value()
    pcall(pausing)
    return sum
end

local function failing() error({}) end

local function main()
    local outer = coroutine.create(nesting)
    local _, first = coroutine.resume(outer)
    local _, second = coroutine.resume(outer, 5)
    return first + second + (coroutine.resume(coroutine.create(failing)) and 0 or 1)
end

return {main = main, calls = {
    main = 'coroutine.create coroutine.resume',
    ['coroutine.resume'] = 'nesting failing',
    nesting = 'coroutine.wrap pcall',
    ['coroutine.wrap'] = 'producer',
    producer = 'coroutine.yield',
    pcall = 'pausing',
    pausing = 'coroutine.yield',
    failing = 'error',
}}
