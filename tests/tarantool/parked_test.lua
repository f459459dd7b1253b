-- The count of parked fibers.
local check = require('check')
local database = require('database')
local fiber = require('fiber')
local fio = require('fio')
local ljprof = require('ljprof')
local socket = require('socket')
local stacks = require('stacks')

local parked = {dump = ljprof.parked}

database.start()
local space = box.schema.space.create('numbers')
space:create_index('primary')
os.remove('ljprof.sock')
assert(ljprof.serve({socket = 'ljprof.sock'}))

local CURL = "curl -sf -m 120 --unix-socket ljprof.sock 'http://localhost/profile/parked?format=folded'"

local function sum(folded, ...)
    local found = 0
    for stack, count in folded:gmatch('([^\n]+) (%d+)\n') do
        local at = 1
        for _, part in ipairs({...}) do at = at and stack:find(part, at, true) end
        found = found + (at and count or 0)
    end
    return found
end

check.test('10,000 fibers are counted exactly, also while the VM is stuck', function()
    local EACH = 2000
    local channel, condition, silent, peer = fiber.channel(), fiber.cond(), database.socket_pair()
    local function on_channel() channel:get() end
    local function on_condition() coroutine.wrap(function() condition:wait() end)() end
    local function on_timer() fiber.sleep(1000) end
    local function on_socket() socket.iowait(silent:fd(), 'R') end
    local function on_wal(number) space:insert({number}) end
    local function run(number)
        local kind = number % 5
        if kind == 0 then on_channel() end
        if kind == 1 then on_condition() end
        if kind == 2 then on_timer() end
        if kind == 3 then on_socket() end
        if kind == 4 then on_wal(number) end
    end
    -- Until this fiber yields, the WAL's answers are not read.
    local fibers = {}
    for number = 1, 5 * EACH do
        fibers[number] = fiber.create(run, number)
        fibers[number]:name('waiter')
    end
    local pipe = assert(io.popen(CURL))
    local while_stuck = pipe:read('*a')
    pipe:close()
    for _, folded in ipairs({while_stuck, assert(ljprof.parked({format = 'folded', label = 'fiber:waiter'}))}) do
        check.equal(sum(folded, 'coro_init', ';on_channel ', 'fiber_channel_get', '[parked]'), EACH)
        check.equal(sum(folded, 'coro_init', ';on_condition ', ';coroutine.wrap', 'fiber_cond_wait', '[parked]'), EACH)
        check.equal(sum(folded, 'coro_init', ';on_timer ', 'fiber_sleep', '[parked]'), EACH)
        check.equal(sum(folded, 'coro_init', ';on_socket ', 'coio_wait', '[parked]'), EACH)
        check.equal(sum(folded, 'coro_init', ';on_wal ', 'txn_commit', '[parked]'), EACH)
        check.equal(sum(folded, '[truncated]'), 0)
    end
    for _, each in ipairs(fibers) do each:cancel() end
    database.await(function() return space:len() == EACH and fibers[#fibers - 1]:status() == 'dead' end)
    database.await(function() return select(2, stacks.folded({label = 'fiber:waiter'}, parked)) == 0 end)
    peer:close()
end)

check.test('dead, cached and running fibers are absent', function()
    local unjoined = fiber.new(function() end)
    unjoined:set_joinable(true)
    unjoined:name('unjoined')
    fiber.yield()
    check.equal(select(2, stacks.folded({label = 'fiber:unjoined'}, parked)), 0)
    local alive = 0
    for id, info in pairs(fiber.info({backtrace = false})) do
        alive = alive + ((id ~= fiber.id() and info.name ~= 'unjoined') and 1 or 0)
    end
    check.equal(select(2, stacks.folded(nil, parked)), alive)
    unjoined:join()
end)

check.test('fibers that stay are counted once while others around them come, switch and go', function()
    local STAYING, ROUNDS = 100, 5
    local condition, is_done = fiber.cond(), false
    local function stay() condition:wait() end
    local function pass_left() fiber.yield() end
    local function pass_right() fiber.sleep(0) end
    local function left() for _ = 1, math.random(3) do pass_left() end end
    local function right() for _ = 1, math.random(3) do pass_right() end end
    -- These lie between those that stay, and end during the counts.
    local leaving = {}
    for _ = 1, STAYING do
        fiber.create(function() stay() end)
        for _ = 1, 5 do leaving[#leaving + 1] = fiber.create(fiber.sleep, 1000) end
    end
    os.remove('counts')
    os.execute(('(for i in $(seq %d); do %s; echo end; done >counts.part; mv counts.part counts) &')
        :format(ROUNDS, CURL))
    while not is_done do
        for _ = 1, 10 do
            fiber.create(function() left() end)
            fiber.create(function() right() end)
        end
        if #leaving > 0 then table.remove(leaving, math.random(#leaving)):cancel() end
        fiber.yield()
        is_done = fio.path.exists('counts')
    end
    condition:broadcast()
    local rounds = 0
    for folded in check.read('counts'):gmatch('(.-\n)end\n') do
        rounds = rounds + 1
        check.equal(sum(folded, ';stay '), STAYING)
        check.equal(sum(folded, ';left ', 'right ') + sum(folded, ';right ', 'left '), 0)
    end
    check.equal(rounds, ROUNDS)
end)

check.test('loading the module neither yields nor makes a fiber', function()
    local output, status = check.run([[
        local fiber = require('fiber')
        local has_yielded = false
        local before = fiber.new(function() has_yielded = true end):id()
        require('ljprof')
        print(has_yielded, fiber.new(function() end):id() - before)
    ]])
    check.equal(output .. status, 'false\t1\n0')
end)

check.test('where the probe fails, reports say so', function()
    local output = check.run([[
        require('fiber').name('')
        local ljprof = require('ljprof')
        assert(ljprof.start({clock = 'request'}))
        print(table.concat(ljprof.report().warnings), #ljprof.parked({format = 'folded'}))
    ]])
    check.contains(output, "there is no label 'fiber', and parked fibers are left out\t0")
end)

check.done()
