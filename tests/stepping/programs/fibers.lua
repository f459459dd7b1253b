-- Tarantool's fibers, which switch native stacks: from Lua, from a coroutine, and through the event loop.
local fiber = require('fiber')

local done = 0

local function inside_coroutine() fiber.yield() end

local function first()
    fiber.yield()
    done = done + 1
end

local function second()
    coroutine.wrap(inside_coroutine)()
    done = done + 1
end

local function main()
    done = 0
    fiber.create(first)
    fiber.create(second)
    while done < 2 do fiber.yield() end
    return done
end

return {main = main, calls = {
    root = 'first second',
    second = 'coroutine.wrap',
    ['coroutine.wrap'] = 'inside_coroutine',
}}
