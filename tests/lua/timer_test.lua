-- When samples are taken, and which timer takes them.
local check = require('check')
local host = require('host')
local ljprof = require('ljprof')
local periodic = require('periodic_program')
local stacks = require('stacks')

local function has_perf()
    assert(ljprof.start({interval = 0.1}))
    assert(ljprof.stop())
    return ljprof.report().timer == 'perf' and check.read('/proc/self/status'):find('Seccomp:\t0')
end

if has_perf() then
    for _, case in ipairs({{10, 4, 1.5}, {10, 10, 1.5}, {4, 8, 1}, {1, 1, 1}, {1, 4, 1}}) do
        local interval, period, seconds = unpack(case)
        check.test(('a period of %g ms at an interval of %g ms'):format(period, interval), function()
            local worst = periodic(interval, period, seconds)
            local report = ljprof.report()
            check.equal(report.timer, 'perf')
            -- Short intervals keep their offset for 8 ms, which matters unless they divide the period finely.
            local draws = seconds * 1e3 / (period >= 4 * interval and interval or math.max(interval, 8))
            -- A shared CPU makes the phases random, so allow five standard deviations. Lock-step gives 25 or 75.
            check.near(worst, 0, 5 * math.sqrt(25 * 75 / draws))
        end)
    end

    check.test('a filter that comes later keeps the task clock from being opened again', function()
        host.survives(function(child, child_check)
            local profiler = require('ljprof')
            assert(profiler.history.start())
            child_check.equal(profiler.history.report().timer, 'perf')
            repeat child_check.burn(0.01) until child.descriptors():find('perf_event')
            child_check.equal(child.acts.acts_forbid_perf(1), 1)
            assert(profiler.start({interval = 5}))
            child.gain_samples()
            assert(profiler.stop())
            child_check.equal(profiler.report().timer, 'tick')
            child_check.equal(profiler.history.report().timer, 'mixed')
        end)
    end)
else
    print('SKIPPED the task clock: there is none here')
end

check.test('a filter that kills for perf_event_open leaves the tick', function()
    host.survives(function(child, child_check)
        local profiler = require('ljprof')
        child_check.equal(child.acts.acts_forbid_perf(1), 1)
        assert(profiler.start())
        child.gain_samples()
        assert(profiler.stop())
        child_check.equal(profiler.report().timer, 'tick')
    end)
end)

check.test('an interval below the tick tries perf_event_open under a filter too', function()
    host.survives(function(child, child_check)
        local profiler = require('ljprof')
        child_check.equal(child.acts.acts_forbid_perf(0), 1)
        assert(profiler.start({interval = 0.5}))
        child_check.equal(profiler.report().timer, 'tick')
        child_check.contains(profiler.report().warnings[1], 'perf_event_open failed')
    end)
end)

check.test('no sleep is cut short at the default interval', function()
    local pause = require('ffi').new('long[2]', 0, 2e4)
    assert(ljprof.start())
    check.burn(0.4, function() check.equal(host.libc.nanosleep(pause, nil), 0) end)
    assert(select(2, stacks.folded()) > 0)
end)

check.done()
