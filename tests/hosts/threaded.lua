-- What each VM of threaded.c has: work that is measured by its thread's own clock.
local ffi = require('ffi')
local ljprof = require('ljprof')

ffi.cdef([[
int clock_gettime(int, long *);
int pthread_sigmask(int, const long *, long *);
int usleep(unsigned);
int fork(void);
int waitpid(int, int *, int);
void _exit(int);
]])
local THREAD_CLOCK, SIG_SETMASK, SIGSEGV, SIGPROF = 3, 2, 11, 27

local time = ffi.new('long[2]')
local function cpu_seconds()
    ffi.C.clock_gettime(THREAD_CLOCK, time)
    return tonumber(time[0]) + tonumber(time[1]) * 1e-9
end

local app = {}

function app.parse()
    local x = 0
    for i = 1, 2e5 do x = x + i / 7 end
    return x
end

function app.render()
    local x = 0
    for i = 1, 2e5 do x = x + i / 3 end
    return x
end

-- Returns the CPU seconds that it has really taken.
function app.spend(name, seconds)
    local began = cpu_seconds()
    repeat app[name]() until cpu_seconds() - began >= seconds
    return cpu_seconds() - began
end

function app.work(tenant, parse_seconds, render_seconds)
    local parsed = ljprof.with_labels({tenant = tenant}, app.spend, 'parse', parse_seconds)
    -- One write, since other threads print too.
    io.write(('%s %f %f\n'):format(tenant, parsed, app.spend('render', render_seconds)))
end

function app.nap(seconds)
    ffi.C.usleep(seconds * 1e6)
    return true
end

-- ThreadSanitizer runs a handler where no fault can be caught; with SIGSEGV blocked, ours risks none.
function app.spend_sanitized(seconds)
    for _ = 1, seconds * 1000 do
        ffi.C.pthread_sigmask(SIG_SETMASK, ffi.new('long[16]', {2 ^ (SIGSEGV - 1), 0}), nil)
        app.spend('parse', 0.001)
    end
end

-- The status of a child that profiles itself: 0 if it finds its own work, and no label `thread`.
function app.fork()
    local child, status = ffi.C.fork(), ffi.new('int[1]')
    if child == 0 then
        local is_right = ljprof.start({interval = 1}) and app.spend('render', 0.1) and ljprof.stop()
            and ljprof.dump({format = 'folded'}):find('render')
            and not ljprof.dump({format = 'folded', label = 'thread:worker'}):find('render')
            and ljprof.heap.start() and math.abs(ljprof.report().cpu_seconds - 0.1) < 0.05
        ffi.C._exit(is_right and 0 or 1)
    end
    ffi.C.waitpid(child, status, 0)
    return status[0]
end

function app.is_sigprof_blocked()
    local mask = ffi.new('long[16]')
    ffi.C.pthread_sigmask(SIG_SETMASK, nil, mask)
    return bit.band(mask[0], 2 ^ (SIGPROF - 1)) ~= 0
end

rawset(_G, 'ljprof', ljprof)
rawset(_G, 'app', app)
