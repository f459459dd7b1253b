-- The time inside the signal handler, by depth and by rate. Runs with handler_timer.so preloaded.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local measure = require('measure')

ffi.cdef('int handler_time_count, handler_time_code; float handler_times_us[1];')

local SI_TIMER, POLL_IN = -2, 1

local function time_handler(depth, interval, seconds)
    local run, frames = measure.at_depth(depth)
    local times = {}
    assert(ljprof.start({interval = interval}))
    ffi.C.handler_time_code = ljprof.report().timer == 'tick' and SI_TIMER or POLL_IN
    for _, program in ipairs(measure.PROGRAMS) do
        ffi.C.handler_time_count = 0
        run(function() check.burn(seconds / #measure.PROGRAMS, function() program.run(1000) end) end)
        for i = 0, ffi.C.handler_time_count - 1 do
            times[#times + 1] = ffi.cast('float *', ffi.C.handler_times_us)[i]
        end
    end
    assert(ljprof.stop())
    measure.say('%3d frames, every %4g ms: median %5.2f us, 99th percentile %5.2f us, of %d samples',
        frames, interval, measure.quantile(times, 0.5), measure.quantile(times, 0.99), #times)
end

for _, depth in ipairs({10, 30, 200}) do
    time_handler(depth, 0.1, 1)
end
time_handler(30, 1, 2)
time_handler(30, 10, 4)
os.exit(0)
