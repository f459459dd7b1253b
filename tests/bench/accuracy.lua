-- Each profiler's error on programs whose two phases time themselves.
local check = require('check')
local ljprof = require('ljprof')
local measure = require('measure')
local stacks = require('stacks')

local SECONDS = 3
local compiled, interpreted, allocating, in_c = unpack(measure.PROGRAMS)

local function in_coroutine(n) coroutine.wrap(function() interpreted.run(n) end)() end

local CASES = {
    {'two callers of one compiled loop', compiled.run, compiled.run},
    {'interpreted, beside C', interpreted.run, in_c.run},
    {'allocating, beside compiled', allocating.run, compiled.run},
    {'a coroutine, beside interpreted', in_coroutine, interpreted.run},
}

-- A chunk each, since sysprof knows functions only by their files.
local function phase(name)
    local run = loadstring('local work, n = ... work(n) return nil', '@' .. name .. '.lua')
    jit.off(run)
    return run
end

local function error_of(engine, case)
    local phases, spent = {phase('first_phase'), phase('second_phase')}, {0, 0}
    assert(ljprof.start({engine = engine, interval = 4}))
    check.burn(SECONDS, function()
        for i, run in ipairs(phases) do
            local began = check.cpu_seconds()
            run(case[i + 1], math.random(2000) * i)
            spent[i] = spent[i] + check.cpu_seconds() - began
        end
    end)
    assert(ljprof.stop())
    local worst = 0
    for i, name in ipairs({'first_phase', 'second_phase'}) do
        worst = math.max(worst, math.abs(select(2, stacks.under(name)) - 100 * spent[i] / SECONDS))
    end
    return worst
end

if arg[1] then
    io.write(('%.1f'):format(error_of(arg[1], CASES[tonumber(arg[2])])))
    os.exit(0)
end
local has_sysprof = rawget(_G, 'misc') and rawget(_G, 'misc').sysprof
for number, case in ipairs(CASES) do
    local parts = {}
    for i, engine in ipairs({'async', 'jit.profile', has_sysprof and 'sysprof' or nil}) do
        local command = ('ulimit -c 0; %s %s %s %d 2>/dev/null'):format(check.host, arg[0], engine, number)
        local pipe = assert(io.popen(command))
        parts[i] = engine .. ' ' .. (tonumber(pipe:read('*a')) or 'crashed')
        pipe:close()
    end
    measure.say('%-33s error in points: %s', case[1], table.concat(parts, ', '))
end
os.exit(0)
