-- Labels: where they hold, where they end, and what they cost the compiler.
local check = require('check')
local ljprof = require('ljprof')
local stacks = require('stacks')

local EINVAL = 22
local label, with_labels, steer = ljprof.label, ljprof.with_labels, stacks.c.steer

local function count(wanted)
    return (select(2, stacks.folded({label = wanted})))
end

-- The values of `key` in the samples that `body` steers, in the order of `values`; '' is none.
local function counts(body, key, values)
    stacks.steered(body)
    local found = {}
    for i, value in ipairs(values) do
        found[i] = count(key .. ':' .. value)
    end
    return table.concat(found, ' ')
end

local function spin(n)
    local x = 0
    for i = 1, n do x = x + i % 7 end
    return x
end

check.test('scopes nest, and an inner value wins', function()
    check.equal(counts(function()
        with_labels({route = 'outer', tenant = 7}, function()
            steer()
            with_labels({route = 'inner'}, function() steer() steer() end)
            with_labels({route = ''}, steer)
            steer() steer()
        end)
        steer()
    end, 'route', {'outer', 'inner', ''}), '3 2 2')
    check.equal(count('tenant:7'), 6)
end)

check.test('arguments, results and errors pass through', function()
    check.equal(select('#', with_labels({a = true}, function(...) return ... end, 1, nil, nil)), 3)
    check.equal(with_labels({}, math.max, 1, 5), 5)
    local problem = {}
    check.equal(counts(function()
        with_labels({route = 'outer'}, function()
            for _ = 1, 40 do
                check.equal(select(2, pcall(with_labels, {route = 'failing'}, error, problem)), problem)
            end
            steer()
        end)
    end, 'route', {'outer', 'failing'}), '1 0')
end)

check.test('a bare label lasts until it is cleared, and the latest one wins', function()
    check.equal(counts(function()
        assert(label('route', 'bare'))
        steer()
        with_labels({route = 'scoped'}, function()
            steer() steer()
            label('route', 'late')
            steer() steer() steer()
        end)
        assert(label('route'))
        steer()
    end, 'route', {'bare', 'scoped', 'late', ''}), '1 2 3 1')
end)

check.test('a label follows its coroutine, and covers those that it resumes', function()
    local function request(route)
        return coroutine.wrap(function()
            with_labels({route = route}, function()
                while true do
                    coroutine.wrap(function() steer() end)()
                    coroutine.yield()
                end
            end)
        end)
    end
    check.equal(counts(function()
        local a, b = request('a'), request('b')
        a() b() steer() b()
    end, 'route', {'a', 'b', ''}), '1 2 1')
end)

check.test("an abandoned coroutine's labels do not reach the next one at its address", function()
    local function abandoned() with_labels({secret = 'old'}, coroutine.yield) end
    local function fresh()
        steer()
        with_labels({route = 'new'}, steer)
    end
    local addresses, reused, rounds = {}, 0, 0
    stacks.steered(function()
        while reused < 10 do
            rounds = rounds + 1
            assert(rounds < 5000, 'no address is reused')
            for _, body in ipairs({abandoned, fresh}) do
                collectgarbage()
                local thread = coroutine.create(body)
                local address = tonumber(('%p'):format(thread))
                reused = reused + (body == fresh and addresses[address] == abandoned and 1 or 0)
                addresses[address] = body
                coroutine.resume(thread)
            end
        end
    end)
    check.equal(count('secret:'), 2 * rounds)
    check.equal(count('route:new'), rounds)
end)

check.test('many abandoned coroutines do not cost a lasting one its label', function()
    local lasting, ballast = {}, {} -- luacheck: ignore 241 (makes the addresses of coroutines drift)
    for i = 1, 50 do
        lasting[i] = coroutine.wrap(with_labels)
        lasting[i]({route = 'lasting'}, function() coroutine.yield() steer() end)
    end
    for i = 1, 200000 do
        coroutine.wrap(with_labels)({route = 'abandoned'}, coroutine.yield)
        ballast[i] = {i, i, i, i, i, i, i, i}
        if i % 4000 == 0 then collectgarbage() end
    end
    check.equal(counts(function()
        for _, resume in ipairs(lasting) do resume() end
    end, 'route', {'lasting'}), '50')
end)

check.test("an empty 'fiber' is a label like any other", function()
    check.equal(counts(function()
        with_labels({route = 'outer'}, function()
            -- With one of these, 'fiber' does not come first in its table.
            for i = 1, 6 do with_labels({['bare' .. i] = 1, fiber = ''}, steer) end
            steer()
        end)
    end, 'route', {'outer'}), '7')
    check.equal(count('fiber:'), check.is_tarantool and 6 or 7)
end)

check.test('a loop that labels is compiled whole', function()
    local steered = 0
    local function inner(i) stacks.c.steer_if(math.floor(i / 9951)) end
    stacks.steered(function()
        for i = 1, 10000 do
            label('phase', 'hot')
            with_labels({route = 'compiled'}, inner, i)
            label('phase')
        end
        steered = ljprof.report().samples
    end)
    check.equal(steered, 50)
    check.equal(ljprof.report().vmstate.TRACE, 50)
    check.equal(count('route:compiled'), 50)
    check.equal(count('phase:hot'), 50)
end)

check.test('values past the limit show as [other]', function()
    check.equal(counts(function()
        for id = 1, 1100 do
            with_labels({user = 'u' .. id}, steer)
        end
        label('user', 'another')
        steer()
        label('user')
        with_labels({user = 'u1'}, steer)
    end, 'user', {'u1', 'u1022', '[other]'}), '2 1 79')
    check.contains(table.concat(ljprof.report().warnings), "label 'user' has more than 1022 values")
end)

check.test('a value that nothing has any longer frees its place, and no other does', function()
    local ffi = require('ffi')
    ffi.cdef('int labels_usleep(int) asm("usleep");')
    local parked = coroutine.wrap(function()
        with_labels({order = 'parked'}, function() coroutine.yield() steer() end)
    end)
    parked()
    stacks.steered(function() with_labels({order = 'sampled'}, steer) end)
    local earlier = ljprof.report().id
    for _, set in ipairs({function(value, fn) with_labels({order = value}, fn) end,
        function(value, fn) label('order', value) fn() label('order') end}) do
        for id = 1, 1100 do set(id, os.time) end
        for _ = 1, 110 do ffi.C.labels_usleep(10000) end
        check.equal(counts(function() set('new', steer) set(7, steer) end, 'order', {'new', 7, '[other]'}), '1 1 0')
    end
    check.equal(counts(parked, 'order', {'parked'}), '1')
    check.equal(select(2, stacks.folded({id = earlier, label = 'order:sampled'})), 1)
end)

check.test('a filter that can match nothing says why', function()
    stacks.steered(function() with_labels({route = 'cart'}, steer) end)
    local function data(wanted) return assert(ljprof.dump({format = 'data', label = wanted})) end
    check.contains(data('rout:cart'), "no sample has a label 'rout'; the keys are ")
    check.contains(data('route:order'), "no sample has the label 'route:order'")
    check.lacks(data('route:cart'), 'no sample has')
end)

check.test('a long value is cut', function()
    check.equal(counts(function()
        for _ = 1, 2 do with_labels({text = ('x'):rep(1000)}, steer) end
    end, 'text', {('x'):rep(128)}), '2')
end)

local function warnings()
    return table.concat(ljprof.report().warnings, '\n')
end

check.test('64-bit integers, and values with a __tostring, are text', function()
    local ffi = require('ffi')
    local named = {__tostring = function() return 'named' end, __metatable = false}
    check.equal(counts(function()
        for _, value in ipairs({42, 42ULL, -42LL, setmetatable({}, named), ffi.metatype('struct {int a;}', named)(),
            ffi.cast('void *', 0)}) do
            with_labels({tenant = value}, steer)
            assert(label('tenant', value))
            steer()
            label('tenant')
        end
    end, 'tenant', {'42', '-42', 'named', ''}), '4 2 4 2')
    check.lacks(warnings(), 'label')
    if check.is_tarantool then
        local id = require('uuid').new()
        check.equal(counts(function() with_labels({tenant = id}, steer) end, 'tenant', {id:str()}), '1')
    end
end)

check.test('any other value shows as [invalid], with a warning', function()
    for _, value in ipairs({{'a', 'b'}, print, require('ffi').new('int[1]'), setmetatable({}, {__tostring = error}),
        setmetatable({}, {__tostring = function() return {} end})}) do
        check.equal(counts(function()
            with_labels({tenant = value}, steer)
            assert(label('tenant', value))
            steer()
            label('tenant')
        end, 'tenant', {'[invalid]'}), '2')
        check.contains(warnings(), "a label was not set as given: 'tenant'")
    end
    stacks.steered(steer)
    check.lacks(warnings(), 'label')
end)

check.test('with_labels calls the function whatever is wrong, under the labels that are right', function()
    for cause, key in pairs({['key is a number'] = 1, ["no ':'"] = 'a:b', ['sets itself'] = 'vmstate'}) do
        check.equal(counts(function() with_labels({[key] = 'x', route = 'kept'}, steer) end, 'route', {'kept'}), '1')
        check.contains(warnings(), cause)
    end
    check.equal(counts(function() with_labels(nil, steer) with_labels('route', steer) end, 'route', {''}), '2')
    check.contains(warnings(), 'must be a table')
    check.equal(with_labels({}, setmetatable({}, {__call = function() return 5 end, __metatable = false})), 5)
end)

check.test('with_labels calls the function past the limits, and when the module fails', function()
    require('host').survives(function(_, child_check)
        local profiler, core = require('ljprof'), require('ljprof.core')
        local function check_warns(cause, given)
            assert(profiler.start())
            child_check.equal(profiler.with_labels(given, math.max, 1, 5), 5)
            assert(profiler.stop())
            child_check.contains(table.concat(profiler.report().warnings), cause)
        end
        local connect = core.label_calls
        core.label_calls = function() return nil, 'out of memory', 12 end
        check_warns('out of memory', {key1 = 1})
        core.label_calls = function() error('not enough memory') end
        check_warns('not enough memory', {key1 = 1})
        core.label_calls = connect
        local many = {}
        for i = 1, 30 do many['key' .. i] = i end
        check_warns('16 labels at most', many)
        check_warns('one key too many', {another = 1})
        local child_stacks = require('stacks')
        child_stacks.steered(function() profiler.with_labels({key1 = 1}, child_stacks.c.steer) end)
        child_check.equal(select(2, child_stacks.folded({label = 'key1:1'})), 1)
    end)
end)

check.test('bad calls are refused, and change nothing', function()
    check.fails(EINVAL, 'needs a function', with_labels({tenant = 1}))
    check.fails(EINVAL, "no ':'", label('a:b', 'c'))
    check.fails(EINVAL, 'key is a nil', label())
    check.fails(EINVAL, 'sets itself', label('vmstate', 'GC'))
    check.fails(EINVAL, 'key:value', ljprof.dump({label = 'route'}))
    coroutine.wrap(function()
        for i = 1, 6 do assert(label('bare' .. i, i)) end
        check.fails(EINVAL, '6 at most', label('route', 'seventh'))
        for i = 1, 6 do assert(label('bare' .. i)) end
    end)()
    check.equal(counts(function() steer() end, 'tenant', {'1', ''}), '0 1')
end)

if check.is_tarantool then
    local fiber = require('fiber')

    check.test("samples carry the fiber's name", function()
        check.equal(counts(function()
            fiber.create(function()
                fiber.name('first')
                steer()
                fiber.name('second')
                steer() steer()
            end)
        end, 'fiber', {'first', 'second'}), '1 2')
    end)

    check.test('an error that follows a switch of fibers ends the right scope', function()
        local other = fiber.create(with_labels, {route = 'other'}, function()
            while true do fiber.yield() fiber.testcancel() end
        end)
        check.equal(counts(function()
            local sleeper = fiber.create(with_labels, {route = 'outer'}, function()
                pcall(with_labels, {route = 'inner'}, fiber.sleep, 100)
                steer()
            end)
            sleeper:cancel()
            while sleeper:status() ~= 'dead' do fiber.yield() end
        end, 'route', {'outer', 'inner', 'other'}), '1 0 0')
        other:cancel()
    end)

    check.test('interleaved fibers with a cost of 1:3 read so by label', function()
        local spent, done = {light = 0, heavy = 0}, fiber.channel(20)
        local function request(route, size)
            for _ = 1, 2 do
                local began = check.cpu_seconds()
                spin(size)
                spent[route] = spent[route] + check.cpu_seconds() - began
                fiber.yield()
            end
        end
        assert(ljprof.start({interval = 0.2}))
        for i = 1, 20 do
            fiber.create(function()
                local route = i % 2 == 0 and 'light' or 'heavy'
                while ljprof.report().samples < 4000 do
                    with_labels({route = route}, request, route, math.random(2e5) * (route == 'light' and 1 or 3))
                end
                done:put(true)
            end)
        end
        for _ = 1, 20 do done:get() end
        assert(ljprof.stop())
        local share = 100 * count('route:light') / (count('route:light') + count('route:heavy'))
        print(('light: %.1f%%'):format(share))
        check.near(share, 100 * spent.light / (spent.light + spent.heavy), 3)
    end)
end

check.done()
