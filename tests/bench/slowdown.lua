-- The slowdown at 10 ms and 1 ms, with ljprof's own threads.
--
-- A quarter of a percent is below the noise of timing whole runs. So the program works in steps of
-- microseconds, and what the signals take is the time by which steps were longer than their neighbours.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local measure = require('measure')

local ROUNDS, ROUND_SECONDS, STEP_SECONDS, STEPS_MAX = 5, 1, 5e-6, 2 ^ 20
local INTERRUPTED_SECONDS, DESCHEDULED_SECONDS = 2e-6, 200e-6

local run = measure.at_depth(30)
local program = measure.PROGRAMS[1]
local n = measure.calibrate(program, STEP_SECONDS)
local now, stamps = ffi.new('long[2]'), ffi.new('double[?]', STEPS_MAX)

local function monotonic()
    ffi.C.check_clock(1, now)
    return tonumber(now[0]) + tonumber(now[1]) * 1e-9
end

-- The share of a round that went to interruptions of any kind, in percent.
local function interruptions()
    local count = 0
    run(function()
        stamps[0] = monotonic()
        while stamps[count] < stamps[0] + ROUND_SECONDS and count + 1 < STEPS_MAX do
            program.run(n)
            count = count + 1
            stamps[count] = monotonic()
        end
    end)
    local lost = 0
    for i = 2, count - 1 do
        local excess = stamps[i] - stamps[i - 1] - math.min(stamps[i - 1] - stamps[i - 2], stamps[i + 1] - stamps[i])
        lost = lost + (excess > INTERRUPTED_SECONDS and excess < DESCHEDULED_SECONDS and excess or 0)
    end
    return 100 * lost / (stamps[count] - stamps[0])
end

for _, interval in ipairs({10, 1}) do
    local own, others, totals, floors = {}, {}, {}, {}
    for round = 1, ROUNDS do
        local alone = interruptions()
        measure.metronome.metronome_set_handler(1)
        assert(measure.metronome.metronome_start(interval * 1e6) == 0)
        floors[round] = interruptions() - alone
        measure.metronome.metronome_stop()
        measure.metronome.metronome_set_handler(0)
        assert(ljprof.start({interval = interval}))
        -- The first samples have their symbols read, once.
        interruptions()
        local before = ljprof.report()
        own[round] = interruptions() - alone
        local after = ljprof.report()
        assert(ljprof.stop())
        others[round] = 100 * (after.other_threads_cpu_seconds - before.other_threads_cpu_seconds)
            / (after.cpu_seconds - before.cpu_seconds)
        totals[round] = own[round] + others[round]
        check.burn(0.1)
    end
    measure.say("every %2d ms, %%: the VM's thread %s, ljprof's threads %s, both %s; an empty handler %s", interval,
        measure.spread(own, '%.2f'), measure.spread(others, '%.2f'), measure.spread(totals, '%.2f'),
        measure.spread(floors, '%.2f'))
end
os.exit(0)
