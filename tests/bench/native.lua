-- What malloc.so costs a loop that only allocates and frees, idle and while sampling, in CPU time.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local measure = require('measure')

local PRELOAD = os.getenv('LJPROF_BUILD') .. '/lib/ljprof/malloc.so'
local PAIRS, CALLS = 401, 50000

if os.getenv('LD_PRELOAD') ~= PRELOAD then
    os.exit(os.execute(("LD_PRELOAD='%s' '%s' '%s'"):format(PRELOAD, check.host, arg[0])) == 0 and 0 or 1)
end

ffi.cdef([[
    void *bench_dlopen(const char *path, int flags) asm("dlopen");
    void *bench_dlsym(void *library, const char *name) asm("dlsym");
    void leaky_churn(void *allocate, void *release, long count, size_t size, size_t held);
]])
local loops = ffi.load(os.getenv('LJPROF_BUILD') .. '/lib/leaky.so')
local LAZY = 1

-- A handle on libc gives its own functions, so both sides of a pair run in this process.
local function allocator(path)
    local library = ffi.C.bench_dlopen(path, LAZY)
    return {malloc = ffi.C.bench_dlsym(library, 'malloc'), free = ffi.C.bench_dlsym(library, 'free')}
end
local PLAIN, PRELOADED = allocator('libc.so.6'), allocator(PRELOAD)

local function in_c(held)
    return function(functions) loops.leaky_churn(functions.malloc, functions.free, CALLS, 64, held) end
end

local MALLOC, FREE = ffi.typeof('void *(*)(size_t)'), ffi.typeof('void (*)(void *)')

local function in_lua(functions)
    local malloc, free = ffi.cast(MALLOC, functions.malloc), ffi.cast(FREE, functions.free)
    for _ = 1, CALLS do free(malloc(64)) end
end

local function compare(state, name, loop)
    local added, plain = {}, {}
    for pair = 1, PAIRS do
        local seconds = {}
        for _, functions in ipairs(pair % 2 == 0 and {PLAIN, PRELOADED} or {PRELOADED, PLAIN}) do
            local began = check.cpu_seconds()
            loop(functions)
            seconds[functions] = check.cpu_seconds() - began
        end
        added[pair], plain[pair] = 100 * (seconds[PRELOADED] / seconds[PLAIN] - 1), 1e9 * seconds[PLAIN] / CALLS
    end
    measure.say('%-8s %-22s %5.1f ns for malloc and free, plus %s%%', state, name, measure.quantile(plain, 0.5),
        measure.spread(added, '%.1f'))
end

for _, state in ipairs({'idle', 'sampling'}) do
    if state == 'sampling' then assert(ljprof.heap.start({native = true})) end
    compare(state, 'C, one block', in_c(1))
    compare(state, 'C, 1,000 blocks', in_c(1000))
    compare(state, 'compiled Lua, one block', in_lua)
end
os.exit(0)
