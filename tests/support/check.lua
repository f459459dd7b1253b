-- A small test runner that works on every host.
local ffi = require('ffi')

ffi.cdef('int check_clock(int, long *) asm("clock_gettime");')

local check = {
    host = os.getenv('LJPROF_HOST'),
    is_tarantool = rawget(_G, '_TARANTOOL') ~= nil,
}

local passed, failed = 0, 0

function check.test(name, body)
    local ok, problem = xpcall(body, debug.traceback)
    local ljprof = require('ljprof')
    ljprof.stop()
    ljprof.history.stop()
    ljprof.heap.stop()
    ljprof.jit.stop()
    jit.on()
    if ok then
        passed = passed + 1
    else
        failed = failed + 1
        print(('FAILED %s: %s'):format(name, tostring(problem)))
    end
end

function check.done()
    print(('%d passed, %d failed'):format(passed, failed))
    io.stdout:flush()
    os.exit((failed == 0 and passed > 0) and 0 or 1)
end

function check.equal(actual, expected)
    if actual ~= expected then
        error(('\nexpected: %s\n  actual: %s'):format(tostring(expected), tostring(actual)), 2)
    end
end

function check.near(actual, expected, tolerance)
    if not (math.abs(actual - expected) <= tolerance) then -- luacheck: ignore 581 (NaN must fail)
        error(('%g is not within %g of %g'):format(actual, tolerance, expected), 2)
    end
end

function check.contains(text, part)
    if not tostring(text):find(part, 1, true) then
        error(('%q is not in:\n%s'):format(part, tostring(text)), 2)
    end
end

function check.lacks(text, part)
    if text:find(part, 1, true) then
        error(('%q is in:\n%s'):format(part, text), 2)
    end
end

-- check.fails(errno, part of the message, results of a call...)
function check.fails(errno, part, result, message, actual_errno)
    check.equal(result, nil)
    check.contains(message, part)
    check.equal(actual_errno, errno)
end

-- Forgets all traces and how hot each loop and call is, so that what gets compiled next does not depend
-- on what the host ran before. A flush alone keeps the counters; turning the compiler on resets them.
function check.reset_compiler()
    jit.off()
    jit.flush()
    jit.on()
end

function check.read(path)
    local file = io.open(path, 'rb')
    if not file then
        return nil
    end
    local text = file:read('*a')
    file:close()
    return text
end

function check.write(path, text)
    local file = assert(io.open(path, 'wb'))
    assert(file:write(text))
    file:close()
end

-- Runs Lua source as child.lua in a new host. Returns all its output, and the shell's status.
function check.run(source, command)
    check.write('child.lua', source)
    local pipe = assert(io.popen(('ulimit -c 0; %s child.lua 2>&1 </dev/null; echo "status $?"')
        :format(command or check.host)))
    local output, status = pipe:read('*a'):match('^(.-)status (%d+)\n$')
    pipe:close()
    return output, tonumber(status)
end

local MONOTONIC = 1
local timespec = ffi.new('long[2]')

local function seconds_on(clock)
    ffi.C.check_clock(clock, timespec)
    return tonumber(timespec[0]) + tonumber(timespec[1]) * 1e-9
end

function check.cpu_seconds()
    local thread_clock = 3
    return seconds_on(thread_clock)
end

ffi.cdef('int check_open(const char *, int) asm("open"); long check_pread(int, void *, size_t, long) asm("pread");')
local schedstat, schedstat_text = nil, ffi.new('char[128]')

-- How long this thread has been ready and waited for a CPU.
-- The file stays open, since opening it each time would show in the profiles of short phases.
function check.delay_seconds()
    schedstat = schedstat or ffi.C.check_open('/proc/thread-self/schedstat', 0)
    local length = ffi.C.check_pread(schedstat, schedstat_text, ffi.sizeof(schedstat_text), 0)
    assert(length > 0, 'cannot read schedstat')
    return ffi.string(schedstat_text, length):match(' (%d+)') * 1e-9
end

-- Time but for the waits for a CPU. Unlike cpu_seconds(), it can be read often: see burn().
function check.running_seconds()
    local delay, now
    repeat
        delay, now = check.delay_seconds(), seconds_on(MONOTONIC)
    until delay == check.delay_seconds()
    return now - delay
end

function check.now()
    local real_time = 0
    return seconds_on(real_time)
end

-- Calls `work`, or computes, until this much CPU time has passed.
-- The CPU clock is read seldom: each reading lets the kernel switch threads between its ticks, so that on a
-- shared CPU the ticks, and the samples with them, can keep missing this thread.
function check.burn(seconds, work)
    local deadline, left, sum = check.cpu_seconds() + seconds, seconds, 0
    while left > 0 do
        local earliest_end = seconds_on(MONOTONIC) + left
        repeat
            if work then
                work()
            else
                for i = 1, 2e4 do sum = (sum + i) % 1013 end
            end
        until seconds_on(MONOTONIC) >= earliest_end
        left = deadline - check.cpu_seconds()
    end
    return sum
end

return check
