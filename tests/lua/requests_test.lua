-- Parked stacks, the request clock and slow requests, where a request is the extent of with_labels.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local stacks = require('stacks')

ffi.cdef('int requests_usleep(int) asm("usleep");')

local EINVAL, ENOENT = 22, 2
local fiber = rawget(_G, '_TARANTOOL') and require('fiber')

-- Calls `body` in a task of its own, which waits by calling its argument. Returns what lets the task go on.
local function spawn(labels, body)
    if not fiber then
        local resume = coroutine.wrap(function() ljprof.with_labels(labels, body, coroutine.yield) end)
        resume()
        return resume
    end
    local condition = fiber.cond()
    fiber.create(ljprof.with_labels, labels, body, function() condition:wait() end)
    return function() condition:signal() fiber.yield() end
end

-- Returns how long it took.
local function pause(seconds)
    local began = check.now()
    repeat ffi.C.requests_usleep(1000) until check.now() - began >= seconds
    return check.now() - began
end

local function wait_for_stock(wait) wait() end
local function wait_for_bank(wait) wait() end

local function listed(route)
    for _, request in ipairs(assert(ljprof.requests.list())) do
        if request.labels.route == route then return request end
    end
end

check.test('each parked task counts once, with its labels, until it ends', function()
    local wakers = {}
    for i = 1, 300 do
        wakers[i] = spawn({route = i % 3 == 0 and 'pay' or 'order'}, i % 3 == 0 and wait_for_bank or wait_for_stock)
    end
    local parked = {dump = ljprof.parked}
    check.equal(stacks.under('wait_for_stock', nil, parked), 200)
    check.equal(select(2, stacks.folded({label = 'route:pay'}, parked)), 100)
    check.equal(stacks.under('wait_for_bank', {label = 'route:pay'}, parked), 100)
    for stack in pairs(stacks.folded(nil, parked)) do check.equal(stack:match('[^;]*$'), '[parked]') end
    for _, wake in ipairs(wakers) do wake() end
    check.equal(stacks.under('wait_for_', nil, parked), 0)
    check.fails(EINVAL, "'id'", ljprof.parked({id = 1}))
end)

for _, count in ipairs({2, 2000}) do
    check.test(('the request clock adds up the waits of %d requests, and nothing else'):format(count), function()
        local wakers = {}
        for i = 1, count do wakers[i] = spawn({route = 'order'}, i % 2 == 0 and wait_for_bank or wait_for_stock) end
        assert(ljprof.start({clock = 'request', interval = 2}))
        local seconds = pause(2)
        assert(ljprof.stop())
        for _, wake in ipairs(wakers) do wake() end
        local _, total = stacks.folded()
        check.near(total * 0.002 / count / seconds, 1, 0.1)
        check.near(select(2, stacks.under('wait_for_bank')), 50, 5)
        check.equal(ljprof.report().parked, ljprof.report().samples)
        check.equal(ljprof.report().clock, 'request')
    end)
end

check.test('a slow request is listed while it runs and after, and quick ones are dropped', function()
    check.fails(EINVAL, 'requests is not running', ljprof.requests.list())
    check.fails(EINVAL, "'keep'", ljprof.requests.start({keep = 0.5}))
    assert(ljprof.requests.start({slower_than = 1000, interval = 2}))
    local began = check.now()
    local wake = spawn({route = 'slow'}, wait_for_bank)
    repeat
        local quick = spawn({route = 'quick'}, wait_for_stock)
        pause(0.002)
        quick()
    until listed('slow')
    check.equal(listed('slow').running, true)
    wake()
    local seconds = check.now() - began
    repeat pause(0.01) until not listed('slow').running
    local request = listed('slow')
    check.near(request.duration, seconds, 0.2)
    check.equal(#ljprof.requests.list(), 1)
    check.equal(select(2, stacks.under('wait_for_bank', {request = request.id}, ljprof.requests)), 100)
    check.equal(select(2, stacks.folded({label = 'route:quick'}, ljprof.requests)), 0)
    check.fails(ENOENT, 'no slow request', ljprof.requests.dump({request = request.id + 1}))
    assert(ljprof.requests.stop())
    check.equal(listed('slow').id, request.id)
end)

check.test('only the latest are kept, and a request that keeps the thread shows in the wait of another', function()
    assert(ljprof.requests.start({slower_than = 50, keep = 2, interval = 2}))
    local function build_report() repeat pause(0.01) until listed('hog') pause(0.3) end
    local old = spawn({route = 'old'}, wait_for_stock)
    repeat pause(0.01) until listed('old')
    old()
    local victim = spawn({route = 'victim'}, wait_for_bank)
    ljprof.with_labels({route = 'hog'}, build_report)
    victim()
    assert(ljprof.requests.stop())
    check.equal(listed('old'), nil)
    check.equal(select(2, stacks.under('build_report', {request = listed('hog').id}, ljprof.requests)), 100)
    local stacks_of_victim = ljprof.requests.dump({request = listed('victim').id, format = 'folded'})
    check.contains(stacks_of_victim, ';[thread busy in];pause (')
end)

check.done()
