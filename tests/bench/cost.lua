-- What a sample costs the VM's thread, under each profiler on one clock at 10 kHz, in interleaved rounds.
local check = require('check')
local ljprof = require('ljprof')
local measure = require('measure')

local INTERVAL_NS, ROUND_SECONDS, NEVER_MS = 100000, 0.02, 900
local metronome = measure.metronome
local sysprof = rawget(_G, 'misc') and rawget(_G, 'misc').sysprof
-- In a Tarantool that was built without backtraces, it is there but refuses to start.
sysprof = sysprof and sysprof.start({mode = 'D'}) and sysprof.stop() and sysprof

local function tick() assert(metronome.metronome_start(INTERVAL_NS) == 0, 'perf_event_open is forbidden') end

local floor = {name = 'floor'}
function floor.start()
    metronome.metronome_set_handler(1)
    tick()
end
floor.stop = metronome.metronome_stop

local CONTENDERS = {
    floor,
    {name = 'ljprof', start = function() assert(ljprof.start({interval = INTERVAL_NS / 1e6})) end, stop = ljprof.stop},
    {
        name = 'jit.profile',
        start = function()
            local profile, counts = require('jit.profile'), {}
            profile.start('li' .. NEVER_MS, function(thread, samples)
                local stack = profile.dumpstack(thread, 'pl;', 1024)
                counts[stack] = (counts[stack] or 0) + samples
            end)
            tick()
        end,
        stop = function()
            metronome.metronome_stop()
            require('jit.profile').stop()
        end,
    },
}
if sysprof and os.getenv('LJPROF_BENCH_PEER') then
    CONTENDERS[#CONTENDERS + 1] = {
        name = 'sysprof',
        start = function()
            assert(sysprof.start({mode = 'C', interval = NEVER_MS, path = '/dev/null'}))
            tick()
        end,
        stop = function()
            metronome.metronome_stop()
            sysprof.stop()
        end,
    }
end

local function time(run, program, n)
    local seconds
    run(function()
        -- jit.profile has thrown the traces away.
        program.run(100)
        local began = check.cpu_seconds()
        program.run(n)
        seconds = check.cpu_seconds() - began
    end)
    return seconds
end

-- By contender, microseconds for each interval of the clock in each round, and the ratios to the floor's.
local function compare(program, depth, rounds)
    local run, frames = measure.at_depth(depth)
    local n, costs, ratios = measure.calibrate(program, ROUND_SECONDS), {}, {}
    for round = 1, rounds do
        for i, contender in ipairs(CONTENDERS) do
            local before = time(run, program, n)
            metronome.metronome_set_handler(0)
            contender.start()
            local seconds = time(run, program, n)
            contender.stop()
            local alone = (before + time(run, program, n)) / 2
            costs[i], ratios[i] = costs[i] or {}, ratios[i] or {}
            costs[i][round] = (1 - alone / seconds) * INTERVAL_NS / 1000
            ratios[i][round] = costs[i][round] / costs[1][round]
        end
    end
    local parts = {}
    for i, contender in ipairs(CONTENDERS) do
        parts[i] = contender.name .. ' ' .. measure.spread(costs[i], '%.1f')
    end
    measure.say('%-11s %3d frames, us: %s; ljprof/floor %s',
        program.name, frames, table.concat(parts, ', '), measure.spread(ratios[2], '%.2f'))
end

local function compare_one(program, depth)
    compare(measure.PROGRAMS[program], depth, depth == 30 and 21 or 7)
end

if arg[1] then
    compare_one(tonumber(arg[1]), tonumber(arg[2]))
    os.exit(0)
end
for _, depth in ipairs({10, 30, 200}) do
    for program in ipairs(measure.PROGRAMS) do
        -- In a process of its own, which sysprof may crash.
        local command = ('%s %s %d %d 2>/dev/null'):format(check.host, arg[0], program, depth)
        if not sysprof or os.execute('ulimit -c 0; LJPROF_BENCH_PEER=1 ' .. command) ~= 0 then
            io.write(sysprof and 'the host crashed with sysprof among the contenders; without it:\n' or '')
            io.flush()
            assert(os.execute(command) == 0)
        end
    end
end
os.exit(0)
