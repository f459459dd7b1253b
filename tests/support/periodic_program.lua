-- A program that the clock paces. Each quarter of its period has a function, so one run tries four phases.
local ffi = require('ffi')
local ljprof = require('ljprof')
local stacks = require('stacks')

ffi.cdef('int periodic_clock(int, long *) asm("clock_gettime");')

local MONOTONIC = 1
-- In a longer gap between two readings, the thread had no CPU.
local GAP_MAX_MS = 0.2

local timespec = ffi.new('long[2]')

local function now_ms()
    ffi.C.periodic_clock(MONOTONIC, timespec)
    return tonumber(timespec[0]) * 1e3 + tonumber(timespec[1]) * 1e-6
end

-- Profiles it for so many seconds of CPU time. Returns the largest error of a quarter's share, in points.
return function(interval, period_ms, seconds)
    local quarters, spent, total, last = {}, {0, 0, 0, 0}, 0, now_ms()
    local function current() return math.floor(last % period_ms / period_ms * 4) + 1 end
    local function spin(quarter)
        repeat
            local now = now_ms()
            local gap = now - last < GAP_MAX_MS and now - last or 0
            spent[quarter], total, last = spent[quarter] + gap, total + gap, now
        until current() ~= quarter
    end
    for i = 1, 4 do
        quarters[i] = loadstring('local spin, i = ... spin(i) return nil', '=quarter' .. i)
    end
    jit.off()
    jit.flush()
    assert(ljprof.start({interval = interval}))
    while total < seconds * 1e3 do
        quarters[current()](spin, current())
    end
    assert(ljprof.stop())
    jit.on()
    local worst, all = 0, stacks.under('(quarter')
    assert(all > 0, 'no samples')
    for i = 1, 4 do
        worst = math.max(worst, 100 * math.abs(stacks.under('(quarter' .. i) / all - spent[i] / total))
    end
    return worst
end
