-- The program under chaos. It mostly sleeps, checks its own results, and makes the calls that it is sent.
local ffi = require('ffi')
local ljprof = require('ljprof')

ffi.cdef([[
    void *chaos_malloc(size_t size) asm("malloc");
    void chaos_free(void *block) asm("free");
    int chaos_fork(void) asm("fork");
    int chaos_pipe(int *ends) asm("pipe");
    int chaos_close(int descriptor) asm("close");
    long chaos_read(int descriptor, char *bytes, size_t size) asm("read");
    long chaos_write(int descriptor, const char *bytes, size_t size) asm("write");
    int chaos_waitpid(int pid, int *status, int flags) asm("waitpid");
    int chaos_poll(int *descriptor, unsigned long count, int ms) asm("poll");
    int chaos_prctl(int option, long value) asm("prctl");
    void chaos_exit(int status) asm("_exit");
]])
local C = ffi.C
local PAUSE_MS, TASKS, EINTR = 25, 100, 4
local is_tarantool = rawget(_G, '_TARANTOOL') ~= nil
local application = {}

-- For each source something: a compiled loop, one that cannot be compiled, garbage, a callback and malloc.
local function compute(seed)
    local sum, words = seed, {}
    for i = 1, 2e4 do sum = (sum * 31 + i) % 65521 end
    for i = 1, 100 do words[i] = (function() return ('%d:%d'):format(sum * i % 977, i) end)() end
    table.sort(words, function(a, b) return a > b end)
    C.chaos_free(C.chaos_malloc(sum))
    return table.concat(words)
end

local expected = {}
for seed = 1, 8 do expected[seed] = compute(seed) end

local function request(seed, wait)
    wait()
    if compute(seed) ~= expected[seed] then
        io.stderr:write('the host computed a wrong result\n')
        C.chaos_exit(9)
    end
end

local function serve_requests(number, wait)
    while true do ljprof.with_labels({route = 'r' .. number % 5}, request, number % 8 + 1, wait) end
end

local child

function application.fork()
    if child then return true end
    local ends = ffi.new('int[2]')
    assert(C.chaos_pipe(ends) == 0)
    child = {pid = C.chaos_fork(), pipe = ends[0]}
    if child.pid == 0 then
        local is_well = pcall(function()
            assert(not ljprof.server() and not ljprof.stop())
            local has_started = ljprof.start({interval = 1})
            request(1, os.clock)
            assert(not has_started or ljprof.stop())
        end)
        C.chaos_write(ends[1], 'y', is_well and 1 or 0)
        C.chaos_exit(0)
    end
    return C.chaos_close(ends[1]) == 0
end

-- By a pipe, since nginx and Tarantool take their children's statuses.
function application.reap()
    if not child then return true end
    local count
    repeat count = C.chaos_read(child.pipe, ffi.new('char[1]'), 1) until count >= 0 or ffi.errno() ~= EINTR
    C.chaos_waitpid(child.pid, nil, 0)
    C.chaos_close(child.pipe)
    child = nil
    return assert(count == 1, 'the forked child failed')
end

function application.work()
    for _ = 1, 150 do compute(1) end
    return true
end

function application.block(ms)
    return C.chaos_poll(nil, 0, ms)
end

-- Evaluates an expression. The answer is a line with the outcome, and then any string that it gave.
function application.answer(expression)
    local call = assert(loadstring('local ljprof, application = ... return ' .. expression, '=call'))
    local ok, result, message, errno = pcall(call, ljprof, application)
    if ok and result then
        return type(result) .. '\n' .. (type(result) == 'string' and result or '')
    end
    return (ok and 'refused %s\n%s' or 'raised %s\n%s'):format(tostring(errno), tostring(ok and message or result))
end

-- Answers each line of the input in the file `answer`, and returns when the input ends.
function application.run()
    local has_input
    if is_tarantool then
        local fiber = require('fiber')
        local function wait() fiber.sleep(math.random() * 2 * TASKS * PAUSE_MS / 1000) end
        for number = 1, TASKS do fiber.create(serve_requests, number, wait) end
        function has_input() return require('socket').iowait(0, 'R') == 'R' end
    else
        local tasks, input = {}, ffi.new('int[2]', 0, 1)
        for number = 1, TASKS do tasks[number] = coroutine.wrap(serve_requests) end
        function has_input()
            local number = math.random(TASKS)
            tasks[number](number, coroutine.yield)
            return C.chaos_poll(input, 1, PAUSE_MS) > 0
        end
    end
    while true do
        if has_input() then
            local expression = io.read()
            if not expression then return end
            local answer, file = application.answer(expression), assert(io.open('answer', 'wb'))
            assert(file:write(answer) and file:close())
            print('answered')
        end
    end
end

application.request = request

-- Where Yama lets only a parent trace, `hold` and gdb need this.
local PR_SET_PTRACER, ANYONE = 0x59616d61, -1
C.chaos_prctl(PR_SET_PTRACER, ANYONE)

return application
