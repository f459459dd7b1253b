-- How each profiler splits the time of two functions without guards that are inlined in one trace.
local check = require('check')
local ljprof = require('ljprof')
local measure = require('measure')
local stacks = require('stacks')

local SECONDS = 2
-- Each step waits for the one before, so the true split is that of the counts of steps.
local SOURCE = 'local math, bit = math, require("bit")\nlocal function light(x) %s return x end\n'
    .. 'local function heavy(x) %s return x end\n'
    .. 'return function() local x = 1 for _ = 1, 1e5 do x = heavy(light(x)) end return x end'
local CASES = {
    {'square roots', 'x = math.sqrt(x + 2) '},
    {'products and sums', 'x = x * 0.3 + 1 '},
    {'bit operations', 'x = bit.bxor(x, bit.rol(x, 5)) '},
}

for _, case in ipairs(CASES) do
    local parts = {}
    for i, engine in ipairs({'async', 'jit.profile'}) do
        local loop = loadstring(SOURCE:format(case[2]:rep(8), case[2]:rep(24)), '=inlined')()
        assert(ljprof.start({engine = engine, interval = 1}))
        check.burn(SECONDS, loop)
        assert(ljprof.stop())
        local light, heavy = select(2, stacks.under('(inlined:2)')), select(2, stacks.under('(inlined:3)'))
        parts[i] = ('%s %.1f:%.1f'):format(engine, light, heavy)
    end
    measure.say('%-17s 25:75 reads: %s', case[1], table.concat(parts, ', '))
end
os.exit(0)
