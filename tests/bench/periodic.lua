-- The error on a program that repeats in step with the clock.
local ljprof = require('ljprof')
local measure = require('measure')
local periodic = require('periodic_program')

local SECONDS = 5

for _, interval in ipairs({10, 4, 1}) do
    local parts = {}
    for i, period in ipairs({1, 4, 8, 10}) do
        parts[i] = ('%d ms %.1f'):format(period, periodic(interval, period, SECONDS))
    end
    measure.say('interval %2d ms, timer %s; error in points by period: %s', interval, ljprof.report().timer,
        table.concat(parts, ', '))
end
os.exit(0)
