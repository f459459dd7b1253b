-- What each server runs: the incident in LJPROF_INCIDENT, with ordinary pages if LJPROF_MIXED is set.
-- An incident gives a handler of requests. It gets the host's sleep() and spawn(), and whether it is to be fixed.
local ffi = require('ffi')

ffi.cdef('int clock_gettime_of_test(int clock, long time[2]) asm("clock_gettime");')

local function render_page()
    local rows = {}
    for i = 1, 100 do
        rows[i] = ('<li>%d: %.2f</li>'):format(i, i * 1.19)
    end
    return table.concat(rows)
end

local application = {}

local time = ffi.new('long[2]')

function application.clock()
    ffi.C.clock_gettime_of_test(1, time)
    return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

function application.load(host, getenv)
    host.is_fixed = getenv('LJPROF_FIXED') ~= nil
    local handle, is_mixed = require('incidents.' .. getenv('LJPROF_INCIDENT'))(host), getenv('LJPROF_MIXED')
    return function()
        if is_mixed then
            render_page()
            host.sleep(0.002)
        end
        handle()
    end
end

return application
