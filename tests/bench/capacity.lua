-- A minute at the top rate, and the memory once ever-new stacks have filled the store.
local check = require('check')
local measure = require('measure')

local memory = measure.private_mib()
local ljprof = require('ljprof')

local run = measure.at_depth(30)
assert(ljprof.start({interval = 0.1}))
for _, program in ipairs(measure.PROGRAMS) do
    run(function() check.burn(60 / #measure.PROGRAMS, function() program.run(1000) end) end)
end
assert(ljprof.stop())
local report = ljprof.report()
measure.say('%d samples in %.0f s of CPU, %d dropped, %d overruns',
    report.samples, report.cpu_seconds, report.dropped, report.overruns)

local function wander(depth)
    if depth == 0 then
        measure.PROGRAMS[math.random(#measure.PROGRAMS)].run(50)
    elseif math.random(2) == 1 then
        wander(depth - 1)
    else
        wander(depth - 1)
    end
end
jit.off(wander)

local peak = 0
assert(ljprof.start({interval = 0.1}))
repeat
    check.burn(0.2, function() wander(60) end)
    peak = math.max(peak, measure.private_mib() - memory)
until ljprof.report().dropped > 10000
measure.say('with the store full: at most %.1f MiB more private memory', peak)
os.exit(0)
