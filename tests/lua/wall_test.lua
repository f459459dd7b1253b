-- The wall clock: blocked time has its stack, and the host's calls are left alone.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')
local stacks = require('stacks')

local EINVAL = 22

-- The time in which a busy machine gave this thread no CPU is not blocked time.
local function unblocked_seconds()
    return check.cpu_seconds() + check.read('/proc/thread-self/schedstat'):match(' (%d+)') * 1e-9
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

if check.is_tarantool then
    check.test('a sleeping fiber leaves the event loop idle', function()
        -- Brings the loop's own time up to date.
        require('fiber').sleep(0.01)
        assert(ljprof.history.start({clock = 'wall'}))
        require('fiber').sleep(0.5)
        local counts, total = stacks.folded({}, ljprof.history)
        assert(counts['[idle]'] > 0.8 * total and total > 30, total)
    end)
end

check.test("the host's engines have no wall clock", function()
    check.fails(EINVAL, "needs engine 'async'", ljprof.start({clock = 'wall', engine = 'jit.profile'}))
    check.fails(EINVAL, 'one of cpu, wall', ljprof.start({clock = 'real'}))
end)

check.done()
