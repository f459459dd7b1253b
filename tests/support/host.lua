-- The process around the VM: what the host does to it, and what ljprof holds in it.
local check = require('check')
local ffi = require('ffi')

ffi.cdef([[
    void acts_spin(void);
    void acts_spin_astray(void);
    int acts_load_and_trace(const char *path);
    int acts_start_loader(const char *path);
    int acts_stop_loader(void);
    void acts_block(int signal, int is_blocked);
    void acts_count_signal(int signal);
    int acts_signals_on_main_thread;
    void acts_catch_crashes(void);
    int acts_set_signal_stack(size_t room);
    void acts_fill_small_fiber(void);
    int acts_forbid_executable_memory(void);
    int acts_touch_memory(size_t size);
    int acts_block_heap_growth(void);
    int acts_keep_pages(void);
    int acts_forbid_perf(int kills);

    /* Under names of our own, since Tarantool declares some of them in its way. */
    int host_getpid(void) asm("getpid");
    int host_kill(int pid, int signal) asm("kill");
    int host_fork(void) asm("fork");
    int host_waitpid(int pid, int *status, int flags) asm("waitpid");
    int host_execl(const char *path, const char *name, ...) asm("execl");
    unsigned host_alarm(unsigned seconds) asm("alarm");
    void host_exit(int status) asm("_exit");
    void host_exit_orderly(int status) asm("exit");
    int host_poll(void *descriptors, unsigned long count, int ms) asm("poll");
    int host_epoll_create(int size) asm("epoll_create");
    int host_epoll_wait(int set, void *events, int count, int ms) asm("epoll_wait");
    int host_prctl(int option, unsigned long value) asm("prctl");
    int host_nanosleep(const long *duration, long *left) asm("nanosleep");
    int host_fileno(void *file) asm("fileno");
    int host_setrlimit(int resource, const long *limits) asm("setrlimit");
    int host_getrlimit(int resource, long *limits) asm("getrlimit");
    int host_setuid(unsigned user) asm("setuid");
    int host_setenv(const char *name, const char *value, int overwrites) asm("setenv");
    int host_close(int descriptor) asm("close");
    int host_chdir(const char *path) asm("chdir");
    int host_dup2(int from, int to) asm("dup2");
    int host_open(const char *path, int flags, ...) asm("open");
    long host_write(int descriptor, const char *bytes, size_t size) asm("write");
    long host_readlink(const char *path, char *target, size_t size) asm("readlink");
]])

local host = {library = os.getenv('LJPROF_BUILD') .. '/lib/host_acts.so', TOP_RATE = {interval = 0.1}}
-- Of the ignored signals only 1 to 28, since glibc keeps two higher ones for any program with threads.
host.PRINT_SIGNAL_MASKS = [[sed -nE '/^Sig(Blk|Pnd)/p; s/^SigIgn.*(.{7})$/\1/p' /proc/self/status]]
host.acts = ffi.load(host.library)
host.libc = setmetatable({}, {__index = function(_, name) return ffi.C['host_' .. name] end})

-- Tarantool 3 has a timer of its own, which would cut sleeps short and kill an exec.
host.libc.alarm(0)

function host.shell(command)
    local pipe = assert(io.popen(command))
    local output = pipe:read('*a')
    pipe:close()
    return output
end

-- What this process has open, one target a line, but for the pipes of io.popen().
function host.descriptors()
    return host.shell(('readlink /proc/%d/fd/* | grep -v ^pipe:'):format(host.libc.getpid()))
end

-- Runs `body`, a function with no upvalues, in a new host. It gets this module, `check` and the further
-- arguments, which are numbers or booleans. Returns the output and the status.
function host.run(body, ...)
    local arguments = {"require('host')", "require('check')"}
    for _, argument in ipairs({...}) do
        arguments[#arguments + 1] = tostring(argument)
    end
    check.write('body.luac', string.dump(body))
    return check.run(("io.stdout:setvbuf('no') loadfile('body.luac')(%s) os.exit(0)")
        :format(table.concat(arguments, ', ')))
end

-- Like run(), for a body that has to end well and say nothing.
function host.survives(body, ...)
    local output, status = host.run(body, ...)
    check.equal(output .. status, '0')
end

-- Works until the running profile has gained some samples.
function host.gain_samples(work)
    local ljprof = require('ljprof')
    local wanted = ljprof.report().samples + 10
    for _ = 1, 300 do
        check.burn(0.01, work)
        if ljprof.report().samples >= wanted then
            return
        end
    end
    error('sampling does not go on')
end

-- Runs `body` in a forked child, and fails unless it returns there.
function host.in_fork(body)
    local child = host.libc.fork()
    if child == 0 then
        local ok, problem = pcall(body)
        if not ok then
            io.stderr:write(tostring(problem), '\n')
        end
        host.libc.exit(ok and 0 or 1)
    end
    local status = ffi.new('int[1]', -1)
    check.equal(host.libc.waitpid(child, status, 0), child)
    check.equal(status[0], 0)
end

return host
