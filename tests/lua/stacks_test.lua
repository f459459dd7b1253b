-- Exact stacks, at places to which the sampler is steered.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local stacks = require('stacks')
local steer = require('steer')

local c = stacks.c

local function expect(body, shape)
    local stack = stacks.only(body)
    check.equal(stacks.shape(stack), shape)
    return stack
end

check.test('Lua -> C', function()
    local function inner() steer.now() end
    local function outer(...) inner(...) end
    local stack = expect(outer, 'outer;inner;steer_from_lua;steer')
    check.equal(ljprof.report().vmstate.CFUNC, 1)
    check.equal(ljprof.report().truncated, 0)
    assert(stack:find(check.is_tarantool and '^coro_init;fiber_loop;' or '^[^;]*;__libc_start_main;'), stack)
end)

check.test('Lua -> table.sort -> comparator', function()
    local function compare() steer.now() end
    local function sorting() table.sort({1, 2}, compare) end
    expect(sorting, 'sorting;table.sort;compare;steer_from_lua;steer')
end)

check.test('Lua -> C -> Lua, twice', function()
    local function second() steer.now() end
    local function first() steer.call(second) end
    expect(function() steer.call(first) end, 'anonymous;steer_call;first;steer_call;second;steer_from_lua;steer')
end)

check.test('Lua -> FFI -> qsort -> callback', function()
    local function compare()
        steer.now()
        return 0
    end
    local function sorting() ffi.C.qsort(ffi.new('int[2]'), 2, 4, compare) end
    expect(sorting, 'sorting;ffi.__call;qsort;compare;steer_from_lua;steer')
end)

check.test('a trace -> libc, with its callers and inlined callees', function()
    local calls = ffi.new('int[1]')
    local function leaf(i)
        calls[0] = calls[0] + 1
        c.steer_in_libc(i == 900 and 1 or i * 0)
    end
    local function middle(i) leaf(i) end
    local function loop()
        for i = 1, 1000 do middle(i) end
    end
    local function caller() loop() end
    -- The first runs compile the loop, and then its rare branch.
    for _ = 1, 30 do caller() end
    expect(caller, 'caller;loop;middle;leaf;[compiled];steer_in_libc;qsort;steer_compare;steer')
    check.equal(ljprof.report().vmstate.TRACE, 1)
end)

check.test('a trace through pcall, a metamethod, varargs and a tail call', function()
    local wanted = ffi.new('int[1000]')
    wanted[900] = 1
    local function target(i)
        if i < 0 then return end
        c.steer_if(wanted[i])
    end
    local function forward(i) return target(i) end
    local function variadic(...) forward(...) end
    local function index(_, i) variadic(i) end
    local proxy = setmetatable({}, {__index = index})
    local function get(i) return proxy[i] end
    local function loop()
        for i = 1, 999 do pcall(get, i) end
    end
    jit.flush()
    expect(loop, 'loop;pcall;get;index;variadic;target;[compiled];steer_if;steer')
end)

check.test('coroutines under their resumers', function()
    local function innermost() steer.now() end
    local function middle() steer.resume(innermost) end
    local function first() assert(coroutine.resume(coroutine.create(middle))) end
    local function start() coroutine.wrap(first)() end
    expect(start, 'start;coroutine.wrap;first;coroutine.resume;middle;steer_resume;innermost;steer_from_lua;steer')
end)

check.test('a finalizer under the call that collected it', function()
    local function finalize() steer.now() end
    local function collect()
        getmetatable(newproxy(true)).__gc = finalize
        collectgarbage()
    end
    local stack = expect(collect, 'collect;finalize;steer_from_lua;steer')
    check.contains(stack, ';collectgarbage;')
end)

check.test('an error handler above the failing function', function()
    local function handler() steer.now() end
    local function failing() return nil + 1 end
    expect(function() xpcall(failing, handler) end, 'anonymous;xpcall;failing;handler;steer_from_lua;steer')
end)

for _, name in ipairs({'steer_without_rules', 'steer_with_wrong_rules'}) do
    check.test(name .. ' costs only native frames', function()
        local function caller() c[name]() end
        local stack = expect(caller, 'caller;ffi.__call;[truncated];' .. name .. ';steer')
        check.contains(stack, ';main chunk (')
        check.equal(ljprof.report().truncated, 1)
    end)
end

check.test('deep recursion keeps both ends', function()
    local function bottom() steer.now() end
    local function recurse(depth)
        if depth == 0 then bottom() else recurse(depth - 1) end
    end
    jit.off()
    check.lacks(stacks.only(function() recurse(900) end), '[truncated]')
    local shape = stacks.shape(stacks.only(function() recurse(5000) end))
    check.equal(shape:gsub('recurse;', ''), 'anonymous;[truncated];bottom;steer_from_lua;steer')
    check.contains(shape, 'recurse;[truncated];recurse')
    check.equal(ljprof.report().truncated, 1)
end)

if check.is_tarantool then
    local fiber = require('fiber')

    check.test('thousands of fibers end at their roots and never mix', function()
        local function in_coroutine()
            fiber.yield()
            steer.now()
        end
        local function odd() coroutine.wrap(in_coroutine)() end
        local function even()
            fiber.yield()
            steer.now()
        end
        local counts = stacks.steered(function()
            local fibers = {}
            for i = 1, 2000 do
                fibers[i] = fiber.new(i % 2 == 1 and odd or even)
                fibers[i]:set_joinable(true)
            end
            for i, each in ipairs(fibers) do
                assert(each:join())
                -- Keeps the ring from filling up.
                if i % 500 == 0 then ljprof.report() end
            end
        end)
        local shapes = {}
        for stack, count in pairs(counts) do
            assert(stack:find('^coro_init;fiber_loop;'), stack)
            shapes[#shapes + 1] = stacks.shape(stack) .. ' ' .. count
        end
        table.sort(shapes)
        check.equal(table.concat(shapes, '\n'),
            'even;steer_from_lua;steer 1000\nodd;coroutine.wrap;in_coroutine;steer_from_lua;steer 1000')
    end)

    check.test('the event loop has native frames only', function()
        assert(ljprof.start({interval = 0.5}))
        repeat
            for _ = 1, 1000 do fiber.sleep(0) end
        until ljprof.report().outside_vm >= 20
        assert(ljprof.stop())
        local in_loop = 0
        for stack, count in pairs((stacks.folded())) do
            if stack:find(';ev_run') then
                check.lacks(stack, '.lua:')
                in_loop = in_loop + count
            end
        end
        assert(in_loop > 0)
    end)
end

check.done()
