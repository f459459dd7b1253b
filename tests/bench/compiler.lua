-- What recording the compiler's events costs, in steady state and in a storm of aborts.
local check = require('check')
local ljprof = require('ljprof')
local measure = require('measure')
local trace_events = require('ljprof.trace_events')

local ROUNDS, ROUND_SECONDS, FAILING_LOOPS = 100, 0.005, 200

-- More loops fail than the VM has penalties for, so none is ever blacklisted.
local function storm(name, statements)
    local source = ('local x = 0 for i = 1, 60 do %s local _ = function() end end')
        :format((' x = x * 0.5 + i'):rep(statements))
    local loops, turn = {}, 0
    for i = 1, FAILING_LOOPS do loops[i] = loadstring(source, '=fails' .. i) end
    local function run(n)
        for _ = 1, n do
            turn = turn % FAILING_LOOPS + 1
            loops[turn]()
        end
    end
    jit.off(run)
    return {name = name, run = run}
end

local function seconds_with(listener, program, n)
    trace_events.listen('jit', listener)
    collectgarbage()
    local began = check.cpu_seconds()
    program.run(n)
    return check.cpu_seconds() - began
end

for _, program in ipairs({measure.PROGRAMS[1], measure.PROGRAMS[2], storm('storm', 20), storm('empty storm', 0)}) do
    -- One recording lasts through all rounds, and only its listener comes and goes.
    assert(ljprof.jit.start())
    local n = math.ceil(measure.calibrate(program, ROUND_SECONDS) / FAILING_LOOPS) * FAILING_LOOPS
    -- A built-in that does next to nothing shows what the VM spends on sending the events.
    local listeners = {false, trace_events.listen('jit', nil), type}
    local slowdowns, floors, times = {}, {}, {}
    for round = 1, ROUNDS do
        local seconds = {}
        for step = 1, #listeners do
            local i = (round + step) % #listeners + 1
            seconds[i] = seconds_with(listeners[i] or nil, program, n)
        end
        times[round] = seconds[1]
        slowdowns[round], floors[round] = 100 * (seconds[2] / seconds[1] - 1), 100 * (seconds[3] / seconds[1] - 1)
    end
    local aborts = 0
    seconds_with(function(event) aborts = aborts + (event == 'abort' and 1 or 0) end, program, n)
    assert(ljprof.jit.stop())
    measure.say('%-11s %6.0f aborts a second, slower by %s%%; with an empty handler %s%%', program.name,
        aborts / measure.quantile(times, 0.5), measure.spread(slowdowns, '%.1f'), measure.spread(floors, '%.1f'))
end
os.exit(0)
