-- The wall clock: blocked time has its stack, and the host's calls are left alone.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')
local stacks = require('stacks')

local EINVAL = 22

-- The time in which a busy machine gave this thread no CPU is not blocked time.
local function unblocked_seconds()
    return check.cpu_seconds() + check.delay_seconds()
end

check.test('70% blocked and 30% computing read so, and no sleep is cut short', function()
    local function wait() check.equal(host.libc.nanosleep(ffi.new('long[2]', 0, 7e6), nil), 0) end
    local function compute() check.burn(0.003) end
    assert(ljprof.history.start())
    assert(ljprof.start({clock = 'wall', interval = 1}))
    local began, unblocked = check.now(), unblocked_seconds()
    for _ = 1, 200 do
        ljprof.with_labels({route = 'slow'}, wait)
        compute()
    end
    local elapsed = check.now() - began
    local truth = 100 * (1 - (unblocked_seconds() - unblocked) / elapsed)
    assert(ljprof.stop())
    local blocked, share = stacks.under('[blocked]')
    print(('blocked: %.1f%% of a true %.1f%%'):format(share, truth))
    check.near(share, truth, 3)
    check.near(select(2, stacks.folded()) * 0.001, elapsed, 0.05 * elapsed)
    check.near(stacks.under('nanosleep;[blocked]', {label = 'route:slow'}), blocked, 0.05 * blocked)
    check.equal(ljprof.report().clock, 'wall')
    check.equal(stacks.under('[blocked]', {}, ljprof.history), 0)
end)

check.test('a pipe and a poll of Lua code are blocked time, in mode L too', function()
    local function read_slowly() host.shell('sleep 0.2') end
    local function poll_slowly() check.equal(host.libc.poll(nil, 0, 200), 0) end
    assert(ljprof.start({clock = 'wall'}))
    read_slowly()
    poll_slowly()
    assert(ljprof.stop())
    local text = ljprof.dump({format = 'folded'})
    assert(text:find('read_slowly [^\n]*;%[blocked%] %d%d') and text:find('poll_slowly [^\n]*;%[blocked%] %d%d'), text)
    assert(ljprof.start({clock = 'wall', mode = 'L'}))
    poll_slowly()
    check.lacks(ljprof.dump({format = 'folded'}), '[blocked]')
    assert(select(2, stacks.folded()) >= 10)
end)

local function states_sum(report)
    local sum = 0
    for _, count in pairs(report.vmstate) do sum = sum + count end
    return sum
end

for _, mode in ipairs({'C', 'L', 'D'}) do
    check.test('epoll_wait under Lua code counts as blocked and as no state of the VM, in mode ' .. mode, function()
        local set = host.libc.epoll_create(1)
        local function wait() check.equal(host.libc.epoll_wait(set, ffi.new('char[16]'), 1, 5), 0) end
        assert(ljprof.start({clock = 'wall', interval = 1, mode = mode}))
        repeat wait() until ljprof.report().blocked >= 30 or ljprof.report().duration > 20
        assert(ljprof.stop())
        host.libc.close(set)
        local report = ljprof.report()
        assert(report.blocked >= 30)
        check.equal(report.idle, 0)
        check.equal(states_sum(report) + report.blocked, report.samples)
        assert(mode == 'L' or stacks.under('[blocked]') >= report.blocked)
        assert(mode ~= 'C' or stacks.under(';wait (') >= 25)
    end)
end

check.test('after a change of user, the refusal names a cure that works', function()
    host.survives(function(child, child_check)
        local profiler, ENOTSUP, NOBODY, PR_SET_DUMPABLE = require('ljprof'), 95, 65534, 4
        -- Without root, the second call has the same effect.
        child.libc.setuid(NOBODY)
        child_check.equal(child.libc.prctl(PR_SET_DUMPABLE, 0), 0)
        child_check.fails(ENOTSUP, 'coredump = true', profiler.start({clock = 'wall'}))
        child_check.equal(child.libc.prctl(PR_SET_DUMPABLE, 1), 0)
        assert(profiler.start({clock = 'wall'}))
        repeat child.libc.poll(nil, 0, 30) until profiler.report().blocked > 0 or profiler.report().duration > 20
        assert(profiler.report().blocked > 0)
    end)
end)

check.test('waiting for a CPU after a sleep counts once, and not as blocked', function()
    host.survives(function(child, child_check)
        local profiler, child_stacks = require('ljprof'), require('stacks')
        local cpu = child_check.read('/proc/self/status'):match('Cpus_allowed_list:%s*(%d+)')
        assert(profiler.start({clock = 'wall', interval = 1}))
        local began, delay_before = child_check.now(), child_check.delay_seconds()
        local rival = io.popen(("timeout 1 taskset -c %d sh -c 'while :; do :; done'; chrt -o -p 0 $PPID 2>&1")
            :format(cpu))
        -- Only the VM's thread gives way to the rival, so ljprof's sees it wait.
        child.shell(('taskset -pc %d $PPID; chrt -i -p 0 $PPID'):format(cpu))
        repeat child.libc.poll(nil, 0, 3) child_check.burn(0.0002) until child_check.now() > began + 1
        rival:read('*a')
        rival:close()
        -- A delay is charged with the next sample of CPU time.
        child_check.burn(0.03)
        local elapsed, delayed = child_check.now() - began, child_check.delay_seconds() - delay_before
        assert(profiler.stop())
        child_check.near(child_stacks.under('[blocked]') * 0.001, elapsed - delayed, 0.15 * elapsed)
        child_check.near(select(2, child_stacks.folded()) * 0.001, elapsed, 0.15 * elapsed)
    end)
end)

check.test('the time of a freeze is kept though the thread runs when it ends', function()
    local function body(child, child_check, busy_seconds)
        local profiler = require('ljprof')
        assert(profiler.start({clock = 'wall'}))
        child.shell('kill -STOP $PPID; sleep 1; (sleep 0.1; kill -CONT $PPID) >/dev/null & exit')
        child_check.burn(busy_seconds)
        child.libc.poll(nil, 0, 200)
        assert(profiler.stop())
        local report = profiler.report()
        child_check.near((report.samples + report.overruns) * 0.01, report.duration, 0.3)
    end
    host.survives(body, 0.04)
    host.survives(body, 0.5)
end)

if check.is_tarantool then
    check.test('a sleeping fiber leaves the event loop idle', function()
        -- Brings the loop's own time up to date.
        require('fiber').sleep(0.01)
        assert(ljprof.history.start({clock = 'wall'}))
        require('fiber').sleep(0.5)
        local counts, total = stacks.folded({}, ljprof.history)
        assert(counts['[idle]'] > 0.8 * total and total > 30, total)
        local report = ljprof.history.report()
        assert(report.idle > states_sum(report))
        check.equal(states_sum(report) + report.blocked + report.idle, report.samples)
    end)
end

check.test("the host's engines have no wall clock", function()
    check.fails(EINVAL, "needs engine 'async'", ljprof.start({clock = 'wall', engine = 'jit.profile'}))
    check.fails(EINVAL, 'one of cpu, wall', ljprof.start({clock = 'real'}))
end)

check.done()
