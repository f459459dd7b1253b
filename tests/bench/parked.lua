-- What the request clock and slow requests cost a Tarantool in which 10,000 requests are parked.
-- This process is the client, and starts itself again as the server.
local check = require('check')
local clock = require('clock')
local database = require('database')
local fiber = require('fiber')
local fio = require('fio')
local measure = require('measure')

local PARKED, CALLERS, PAIRS, ROUND_SECONDS, PAUSE_SECONDS, LIFE_SECONDS = 10000, 16, 20, 0.75, 2, 120

local function our_threads_seconds()
    local sum = 0
    for _, task in ipairs(fio.glob('/proc/self/task/*')) do
        if (check.read(task .. '/comm') or ''):find('^ljprof') then
            sum = sum + (check.read(task .. '/schedstat') or '0'):match('%d+') * 1e-9
        end
    end
    return sum
end

local function serve()
    local ljprof, procedures, never, waiting = require('ljprof'), _G, fiber.cond(), 0
    function procedures.park()
        waiting = waiting + 1
        never:wait()
    end
    function procedures.count_waiting() return waiting end
    function procedures.work() measure.PROGRAMS[2].run(200) end
    function procedures.cpu_seconds() return clock.thread(), our_threads_seconds() end
    function procedures.turn(is_on)
        if is_on then
            assert(ljprof.start({clock = 'request'}) and ljprof.requests.start())
        else
            ljprof.stop()
            ljprof.requests.stop()
        end
    end
    -- The longest that a short step of work took, less any wait for a CPU.
    function procedures.longest_pause(is_counted)
        local longest, deadline = 0, clock.monotonic() + PAUSE_SECONDS
        local counting = is_counted and io.popen(
            'curl -sf -m 60 -o /dev/null --unix-socket ljprof.sock http://localhost/profile/parked && touch counted')
        repeat
            local began = check.running_seconds()
            procedures.work()
            longest = math.max(longest, check.running_seconds() - began)
            assert(clock.monotonic() < deadline + 60, 'the count has failed')
        until clock.monotonic() >= deadline and (not counting or os.remove('counted'))
        if counting then counting:close() end
        return 1000 * longest
    end
    os.remove('ljprof.sock')
    assert(ljprof.serve({socket = 'ljprof.sock'}))
    database.start({net_msg_max = 2 * PARKED})
    check.write('ready', '')
    fiber.sleep(LIFE_SECONDS)
    os.exit(1)
end

local function round(connection, is_on)
    connection:call('turn', {is_on})
    local latencies, done = {}, fiber.channel(CALLERS)
    local server_before, ours_before = connection:call('cpu_seconds')
    local began = clock.monotonic()
    for _ = 1, CALLERS do
        fiber.create(function()
            repeat
                local sent = clock.monotonic()
                connection:call('work')
                latencies[#latencies + 1] = clock.monotonic() - sent
            until sent >= began + ROUND_SECONDS
            done:put(true)
        end)
    end
    for _ = 1, CALLERS do assert(done:get(60), 'a caller has failed') end
    local seconds = clock.monotonic() - began
    local server, ours = connection:call('cpu_seconds')
    connection:call('turn', {false})
    return {rate = #latencies / seconds, p99 = 1000 * measure.quantile(latencies, 0.99),
        cost = 1e6 * (server - server_before) / #latencies, ours = 100 * (ours - ours_before) / seconds}
end

local function compare_rounds(connection)
    local off, on, change = {}, {}, {}
    local function add(lists, key, value)
        lists[key] = lists[key] or {}
        table.insert(lists[key], value)
    end
    round(connection, true)
    for pair = 1, PAIRS do
        local is_on_first, results = pair % 2 == 0, {}
        results[is_on_first] = round(connection, is_on_first)
        results[not is_on_first] = round(connection, not is_on_first)
        for key, value in pairs(results[true]) do
            add(on, key, value)
            add(off, key, results[false][key])
            add(change, key, 100 * (value / results[false][key] - 1))
        end
    end
    for _, row in ipairs({{'rate', 'calls a second', '%.0f'}, {'cost', "us of the VM's thread a call", '%.1f'},
        {'p99', 'p99 in ms', '%.2f'}}) do
        local key, title, format = unpack(row)
        measure.say('%s: off %s, on %s; change in percent %s', title, measure.spread(off[key], format),
            measure.spread(on[key], format), measure.spread(change[key], '%+.1f'))
    end
    measure.say("ljprof's threads, in percent of a core: %s", measure.spread(on.ours, '%.1f'))
end

local function compare_pauses(connection)
    local off = connection:call('longest_pause')
    connection:call('turn', {true})
    local on, counted = connection:call('longest_pause'), connection:call('longest_pause', {true})
    connection:call('turn', {false})
    measure.say('longest pause in ms: off %.2f, on %.2f, on and during /profile/parked %.2f; goal 1', off, on, counted)
end

if arg[1] == 'server' then serve() end
os.remove('ready')
os.execute(('%s %s server &'):format(check.host, arg[0]))
database.await(function() return os.remove('ready') end)
local connection, parker = database.connect(), database.connect()
local ok, problem = pcall(function()
    local calls = {}
    for i = 1, PARKED do calls[i] = parker:call('park', {}, {is_async = true}) end
    database.await(function() return connection:call('count_waiting') == #calls end)
    compare_rounds(connection)
    compare_pauses(connection)
end)
pcall(connection.eval, connection, "require('ffi').cdef('void _exit(int);') require('ffi').C._exit(0)")
assert(ok, problem)
os.exit(0)
