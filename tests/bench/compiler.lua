-- What recording the compiler's events costs, in steady state and in a storm of aborts.
local check = require('check')
local ljprof = require('ljprof')
local measure = require('measure')

local ROUNDS, ROUND_SECONDS, FAILING_LOOPS = 41, 0.02, 200

-- More loops fail than the VM has penalties for, so none is ever blacklisted.
local loops = {}
for i = 1, FAILING_LOOPS do
    loops[i] = loadstring('for _ = 1, 60 do local _ = function() end end', '=fails' .. i)
end
local function storm(n)
    for i = 1, n do loops[i % FAILING_LOOPS + 1]() end
end
jit.off(storm)

local function seconds_of(program, n)
    collectgarbage()
    local began = check.cpu_seconds()
    program.run(n)
    return check.cpu_seconds() - began
end

local function aborts_in(program, n)
    local count = 0
    local function note(event) count = count + (event == 'abort' and 1 or 0) end
    jit.attach(note, 'trace')
    program.run(n)
    jit.attach(note)
    return count
end

for _, program in ipairs({measure.PROGRAMS[1], measure.PROGRAMS[2], {name = 'storm', run = storm, warm_up = 25000}}) do
    local n, slowdowns, floors, times = measure.calibrate(program, ROUND_SECONDS), {}, {}, {}
    for round = 1, ROUNDS do
        local before = seconds_of(program, n)
        assert(ljprof.jit.start())
        -- A storm is told by its first 10,000 aborts.
        program.run(program.warm_up or n)
        local recorded = seconds_of(program, n)
        assert(ljprof.jit.stop())
        -- A built-in that does next to nothing shows what the VM spends on sending the events.
        jit.attach(type, 'trace')
        local floor = seconds_of(program, n)
        jit.attach(type)
        times[round] = (before + seconds_of(program, n)) / 2
        slowdowns[round] = 100 * (recorded / times[round] - 1)
        floors[round] = 100 * (floor / times[round] - 1)
    end
    measure.say('%-11s %6.0f aborts a second, slower by %s%%; with an empty handler %s%%', program.name,
        aborts_in(program, n) / measure.quantile(times, 0.5), measure.spread(slowdowns, '%.1f'),
        measure.spread(floors, '%.1f'))
end
os.exit(0)
