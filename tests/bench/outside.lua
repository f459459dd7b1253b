-- What `ljprof record --pid` takes from its target at 10 ms.
--
-- A stop is the only reason for which the target sleeps. So the time that it neither ran nor waited for a core is
-- what it spent stopped, however busy the machine is. Its steps per second, with and without, check that.
local check = require('check')
local ffi = require('ffi')
local measure = require('measure')

ffi.cdef([[int outside_pid(void) asm("getpid"), outside_prctl(int, long) asm("prctl");]])

-- Yama would not let a child trace its parent.
local PR_SET_PTRACER, ANY = 0x59616d61, -1
ffi.C.outside_prctl(PR_SET_PTRACER, ANY)

local ROUNDS, ROUND_SECONDS, STEP_SECONDS = 9, 1, 1e-3
local MAIN = arg[0]:gsub('tests/bench/outside.lua$', 'lua/ljprof/cli/main.lua')

local run = measure.at_depth(30)
local program = measure.PROGRAMS[1]
local n = measure.calibrate(program, STEP_SECONDS)

local function clocks()
    return check.now(), check.cpu_seconds(), check.read('/proc/thread-self/schedstat'):match(' (%d+)') / 1e9
end

-- Steps per second of elapsed time and of CPU time, and the seconds asleep per second of CPU time.
local function round()
    local steps, began, cpu, queued = 0, clocks()
    run(function()
        while check.now() < began + ROUND_SECONDS do
            program.run(n)
            steps = steps + 1
        end
    end)
    local ended, cpu_after, queued_after = clocks()
    cpu, queued = cpu_after - cpu, queued_after - queued
    return steps / (ended - began), steps / cpu, (ended - began - cpu - queued) / cpu
end

local stopped, per_cpu, per_elapsed = {}, {}, {}
for i = 1, ROUNDS do
    local speed, efficiency, asleep = round()
    local command = io.popen(('luajit %s record --pid %d -d %f -f pprof -o /dev/null 2>&1'):format(
        MAIN, ffi.C.outside_pid(), 2 * ROUND_SECONDS + 0.1))
    local said = command:read()
    assert(said:find('recording'), said)
    -- The first samples have their symbols read, once.
    round()
    local speed_read, efficiency_read, asleep_read = round()
    said = command:read('*a')
    assert(said:find('saved [1-9]'), said)
    command:close()
    stopped[i] = 100 * (asleep_read - asleep)
    per_cpu[i], per_elapsed[i] = 100 * (efficiency / efficiency_read - 1), 100 * (speed / speed_read - 1)
end
measure.say('every 10 ms, %%: stopped %s; slower by CPU time %s, by elapsed time %s', measure.spread(stopped, '%.2f'),
    measure.spread(per_cpu, '%.2f'), measure.spread(per_elapsed, '%.2f'))
os.exit(0)
