-- The host's signals, crashes and sleeps are as they were.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')

local SIGURG, SIGPROF, SIGRT = 23, 27, 40
local KILLED_BY_SIGSEGV = 139

check.test("the host's signals wait for its own thread", function()
    local server = assert(ljprof.serve({port = 0}))
    assert(ljprof.start(host.TOP_RATE))
    for _, signal in ipairs({SIGURG, SIGRT}) do
        host.acts.acts_count_signal(signal)
        -- A dump of a running VM shares SIGURG with the host.
        local dump = assert(io.popen(('curl -s %s/profile/stack'):format(server.url)))
        check.burn(0.1)
        check.contains(dump:read('*a'), '#0 ')
        dump:close()
        local before = host.acts.acts_signals_on_main_thread
        for sent = 1, 20 do
            host.acts.acts_block(signal, 1)
            host.libc.kill(host.libc.getpid(), signal)
            check.burn(0.002)
            host.acts.acts_block(signal, 0)
            check.equal(host.acts.acts_signals_on_main_thread, before + sent)
        end
    end
    assert(server:close())
end)

check.test('a tick that is pending at stop does no harm', function()
    host.acts.acts_block(SIGPROF, 1)
    assert(ljprof.start(host.TOP_RATE))
    check.burn(0.02)
    assert(ljprof.stop())
    host.acts.acts_block(SIGPROF, 0)
    check.equal(ljprof.report().samples, 0)
end)

check.test('saving at a signal leaves an earlier on_crash in place', function()
    os.remove('saved.folded')
    local output, status = host.run(function(child)
        local profiler, SIGHUP = require('ljprof'), 1
        child.acts.acts_count_signal(SIGHUP)
        assert(profiler.on_crash({signals = {'SIGHUP'}}))
        assert(profiler.start(child.TOP_RATE))
        assert(require('ljprof.core').save_at_end({path = 'saved.folded'}))
        child.gain_samples()
        child.libc.kill(child.libc.getpid(), SIGHUP)
        for _ = 1, 1000 do
            if child.acts.acts_signals_on_main_thread > 0 then
                child.libc.exit(0)
            end
            child.libc.poll(nil, 0, 10)
        end
        child.libc.exit(1)
    end)
    check.equal(status, 0)
    check.equal(select(2, output:gsub('stack at SIGHUP', '')), 1)
    check.contains(check.read('saved.folded'), 'gain_samples')
end)

check.test('a real crash ends as it does without us', function()
    local function crash(child, _, is_sampled, has_handler)
        if has_handler then
            child.acts.acts_catch_crashes()
        end
        if is_sampled then
            assert(require('ljprof').start(child.TOP_RATE))
            child.gain_samples(child.acts.acts_spin_astray)
        end
        require('stacks').c.steer_crash()
    end
    for _, has_handler in ipairs({false, true}) do
        local expected, expected_status = host.run(crash, false, has_handler)
        local output, status = host.run(crash, true, has_handler)
        assert(status > 128, output)
        check.equal(status, expected_status)
        check.equal(output:match('[^\n]*'), expected:match('[^\n]*'))
    end
end)

check.test("a SIGSEGV handler that replaces ours sees the host's faults only", function()
    local output, status = host.run(function(child)
        assert(require('ljprof').start(child.TOP_RATE))
        for _ = 1, 10 do
            child.acts.acts_catch_crashes()
            child.gain_samples(child.acts.acts_spin_astray)
        end
        assert(require('ljprof').report().truncated > 0)
        require('stacks').c.steer_crash()
    end)
    check.equal(output:match('[^\n]*'), 'the host saw a null pointer')
    check.equal(status, KILLED_BY_SIGSEGV)
end)

check.test('poll and nanosleep are not cut short', function()
    local millisecond = ffi.new('long[2]', 0, 1e6)
    assert(ljprof.start(host.TOP_RATE))
    for _ = 1, 150 do
        check.burn(0.0005)
        check.equal(host.libc.poll(nil, 0, 1), 0)
        check.burn(0.0005)
        check.equal(host.libc.nanosleep(millisecond, nil), 0)
    end
    assert(ljprof.report().samples > 0)
end)

check.test('a blocked host is woken neither by sampling nor by a stack dump', function()
    local POLLIN = 1
    local server = assert(ljprof.serve({port = 0}))
    assert(ljprof.start(host.TOP_RATE))
    local dump = assert(io.popen(('sleep 0.5; curl -s %s/profile/stack'):format(server.url)))
    check.equal(host.libc.poll(ffi.new('int[2]', host.libc.fileno(dump), POLLIN), 1, 60000), 1)
    check.contains(dump:read('*l'), 'poll')
    dump:close()
    assert(server:close())
end)

check.done()
