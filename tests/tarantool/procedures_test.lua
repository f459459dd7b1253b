-- The label `procedure`, the request clock and slow requests, for procedures that know nothing of ljprof.
local check = require('check')
local clock = require('clock')
local database = require('database')
local fiber = require('fiber')
local ljprof = require('ljprof')
local stacks = require('stacks')

local parked = {dump = ljprof.parked}
local procedures = _G

database.start()
local connection = database.connect()

local gate, waiting = fiber.cond(), 0

local function wait_at_gate()
    waiting = waiting + 1
    gate:wait()
    waiting = waiting - 1
end

-- Makes the calls, each a connection and a name, and looks while all of them wait.
local function while_waiting(calls, look)
    for i, call in ipairs(calls) do
        call[1]:call(call[2], {}, {is_async = true})
        database.await(function() return waiting == i end)
    end
    local ok, problem = pcall(look)
    gate:broadcast()
    database.await(function() return waiting == 0 end)
    assert(ok, problem)
end

local function count(procedure, source)
    return select(2, stacks.folded({label = 'procedure:' .. procedure}, source))
end

local function work(is_steered)
    if is_steered then stacks.c.steer() else wait_at_gate() end
end
local WORK_LINE = debug.getinfo(work, 'S').linedefined

local LONG_NAME = 'a_name_of_more_than_thirty_one_bytes'
procedures.shop = {}
function procedures.plain(is_steered) work(is_steered) end
function procedures.registered(is_steered) work(is_steered) end
function procedures.tail(is_steered) return work(is_steered) end
function procedures.shop.order(is_steered) work(is_steered) end
procedures[LONG_NAME] = function(is_steered) return work(is_steered) end
box.schema.func.create('registered')
local NAMES = {'plain', 'registered', 'tail', 'shop.order', LONG_NAME}

check.test('the probe finds everything', function()
    stacks.steered(function() end)
    check.lacks(table.concat(ljprof.report().warnings), 'Tarantool')
end)

check.test('a running call or eval has its label, and other code has none', function()
    local _, total = stacks.steered(function()
        for _, name in ipairs(NAMES) do connection:call(name, {true}) end
        connection:eval('plain(true)')
        procedures.plain(true)
        box.func.registered:call({true})
    end)
    check.equal(total, #NAMES + 3)
    for _, name in ipairs({'eval', unpack(NAMES)}) do check.equal(count(name), 1) end
end)

check.test('a parked call has its label, and an idle fiber of the pool has none', function()
    local calls = {}
    for i, name in ipairs(NAMES) do calls[i] = {database.connect(), name} end
    while_waiting(calls, function()
        for _, name in ipairs(NAMES) do
            check.equal(stacks.under(';wait_at_gate ', {label = 'procedure:' .. name}, parked), 1)
        end
    end)
    for _, name in ipairs(NAMES) do check.equal(count(name, parked), 0) end
end)

check.test('once later requests have overwritten its name, a call is named by its outermost function', function()
    local calls = {}
    for i, name in ipairs({'tail', 'plain', 'shop.order', 'plain', 'registered'}) do calls[i] = {connection, name} end
    while_waiting(calls, function()
        -- The connection has two buffers, which it reuses once the network thread has heard of the yields.
        database.await(function()
            connection:eval('return', {('x'):rep(1000)})
            return count('tail', parked) == 0
        end)
        check.equal(count('procedures_test.lua:' .. WORK_LINE, parked), 1)
        check.equal(count('plain', parked), 2)
        check.equal(count('shop.order', parked), 1)
        check.equal(count('registered', parked), 1)
    end)
end)

check.test('a key that no client has called is no label', function()
    procedures.callbacks = {sk_live_token = function() wait_at_gate() end}
    local line = debug.getinfo(procedures.callbacks.sk_live_token, 'S').linedefined
    function procedures.dispatch() return procedures.callbacks.sk_live_token() end
    while_waiting({{connection, 'dispatch'}}, function()
        database.await(function()
            connection:eval('return', {('x'):rep(1000)})
            return count('dispatch', parked) == 0
        end)
        check.equal(count('procedures_test.lua:' .. line, parked), 1)
    end)
end)

check.test("the application's own label wins", function()
    function procedures.labelled() ljprof.with_labels({procedure = 'own'}, work, true) end
    stacks.steered(function() connection:call('labelled') end)
    check.equal(count('own'), 1)
    check.equal(count('labelled'), 0)
end)

check.test('90 ms on a socket and 10 ms of work read 90:10', function()
    local INTERVAL, CALLS = 0.002, 30
    local near, far = database.socket_pair()
    local waited, computed, on_cpu = 0, 0, 0
    local upstream = fiber.create(function()
        while far:read(1) == '?' do
            fiber.sleep(0.09)
            far:write('!')
        end
    end)
    local function ask_upstream()
        near:write('?')
        near:read(1)
    end
    local function compute(deadline)
        repeat until clock.monotonic() >= deadline
    end
    function procedures.checkout()
        local began = clock.monotonic()
        ask_upstream()
        local answered, cpu = clock.monotonic(), clock.thread()
        compute(answered + 0.01)
        on_cpu = on_cpu + clock.thread() - cpu
        waited, computed = waited + answered - began, computed + clock.monotonic() - answered
    end
    assert(ljprof.start({clock = 'request', interval = 1000 * INTERVAL}))
    local began = clock.monotonic()
    for _ = 1, CALLS do connection:call('checkout') end
    local measured = clock.monotonic() - began
    assert(ljprof.stop())
    upstream:cancel()
    local _, total = stacks.folded()
    local seconds = total * INTERVAL
    -- These are equal unless the machine is busy. Then the part of a wait for a CPU that is a request's is estimated.
    local least, most = 100 * waited / (waited + computed), 100 * waited / (waited + on_cpu)
    local function check_waiting(share) check.near(share, (least + most) / 2, 3 + (most - least) / 2) end
    local _, share = stacks.under(';ask_upstream ')
    print(('%.1f%% waiting, for %.1f to %.1f%%; %.3f s, for %.3f s in the procedure and %.3f s at the client')
        :format(share, least, most, seconds, waited + computed, measured))
    check_waiting(share)
    check_waiting(select(2, stacks.under('[parked]')))
    check_waiting(100 - select(2, stacks.under(';compute ')))
    assert(seconds >= 0.95 * (waited + on_cpu) and seconds <= 1.05 * measured, seconds)
    check.near(count('checkout') / total, 1, 0.01)
end)

check.test('one slow request in a thousand is listed, with its duration and its cause', function()
    local INTERVAL, seconds = 0.05, nil
    local function wait_for_lock() fiber.sleep(1) end
    function procedures.lookup(number)
        local began = clock.monotonic()
        fiber.yield()
        if number == 500 then
            wait_for_lock()
            seconds = clock.monotonic() - began
        end
    end
    assert(ljprof.requests.start({slower_than = 700, interval = 1000 * INTERVAL}))
    local calls = {}
    for number = 1, 1000 do
        calls[number] = connection:call('lookup', {number}, {is_async = true})
        if number % 20 == 0 then calls[number - 1]:wait_result() end
    end
    calls[500]:wait_result()
    database.await(function() return not assert(ljprof.requests.list()[1]).running end)
    assert(ljprof.requests.stop())
    local list = ljprof.requests.list()
    check.equal(#list, 1)
    check.equal(list[1].labels.procedure, 'lookup')
    check.near(list[1].duration, seconds, 2 * INTERVAL)
    assert(select(2, stacks.under(';wait_for_lock ', {request = list[1].id}, ljprof.requests)) >= 90)
end)

for _, reconnects in ipairs({false, true}) do
    local clients = reconnects and 'a connection each' or 'one connection'
    check.test(('consecutive calls with the same sync are told apart, on %s'):format(clients), function()
        function procedures.brief() fiber.sleep(0.01) end
        assert(ljprof.requests.start({slower_than = 1, keep = 1000, interval = 2}))
        local client, longest, first = database.connect_plainly(), 0, clock.monotonic()
        for _ = 1, 40 do
            local began = clock.monotonic()
            client.send('brief')
            client.receive()
            longest = math.max(longest, clock.monotonic() - began)
            if reconnects then
                client.close()
                client = database.connect_plainly()
            end
        end
        client.close()
        assert(ljprof.requests.stop())
        local list = ljprof.requests.list()
        assert(#list >= 10 and #list <= 40, #list)
        -- Calls that were taken for one would span most of the test.
        assert(list[1].duration <= longest + (clock.monotonic() - first) / 4, list[1].duration)
    end)
end

check.done()
