-- Other users of SIGPROF, started before or after us.
local check = require('check')
local host = require('host')
local ljprof = require('ljprof')

local EBUSY = 16

local rivals = {}

local has_jit_profile, profile = pcall(require, 'jit.profile')
if has_jit_profile then
    local ticks
    rivals['jit.profile'] = {
        start = function()
            ticks = 0
            profile.start('i1', function() ticks = ticks + 1 end)
        end,
        stop = function()
            profile.stop()
            return ticks
        end,
    }
end

local sysprof = rawget(_G, 'misc') and misc.sysprof
if sysprof then
    rivals['misc.sysprof'] = {
        start = function() assert(sysprof.start({mode = 'D', interval = 1})) end,
        stop = function()
            assert(sysprof.stop())
            return sysprof.report().samples
        end,
    }
end

for name, rival in pairs(rivals) do
    check.test(name .. ' came first: we refuse, and start once it has stopped', function()
        rival.start()
        check.fails(EBUSY, 'another profiler', ljprof.start())
        check.burn(0.1)
        assert(rival.stop() > 0)
        assert(ljprof.start(host.TOP_RATE))
        host.gain_samples()
    end)

    check.test(name .. ' comes later: our profile ends, says why, and keeps its samples', function()
        assert(ljprof.start(host.TOP_RATE))
        host.gain_samples()
        rival.start()
        check.burn(0.1)
        check.contains(select(2, ljprof.stop()), 'has taken SIGPROF')
        check.contains(table.concat(ljprof.report().warnings), 'has taken SIGPROF')
        check.contains(ljprof.dump({format = 'folded'}), 'gain_samples')
        assert(rival.stop() > 0)
        assert(ljprof.start(host.TOP_RATE))
        host.gain_samples()
    end)

    check.test(name .. ' comes and goes at any moment', function()
        for _ = 1, 200 do
            ljprof.start(host.TOP_RATE)
            rival.start()
            check.burn(0.0003)
            rival.stop()
        end
        ljprof.stop()
        assert(ljprof.start(host.TOP_RATE))
        host.gain_samples()
    end)
end

check.test('a handler of the host stays in place', function()
    host.survives(function(child, child_check)
        local SIGPROF, BUSY = 27, 16
        child.acts.acts_count_signal(SIGPROF)
        child_check.fails(BUSY, 'SIGPROF', require('ljprof').start())
        child.libc.kill(child.libc.getpid(), SIGPROF)
        child_check.equal(child.acts.acts_signals_on_main_thread, 1)
    end)
end)

check.done()
