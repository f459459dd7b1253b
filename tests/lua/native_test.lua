-- Memory from malloc. The first test runs the others in a host that has the preload.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local leaky = require('leaky')
local ljprof = require('ljprof')
local stacks = require('stacks')

local EINVAL, ENOMEM, ENOTSUP, MIB = 22, 12, 95, 2 ^ 20
local PRELOAD = host.shell('realpath "$LJPROF_BUILD"'):gsub('\n', '/lib/ljprof/malloc.so')
local heap = ljprof.heap

if not os.getenv('LJPROF_TEST_PRELOADED') then
    local function run(preload, source)
        return check.run(source, ("LJPROF_TEST_PRELOADED=1 LD_PRELOAD='%s' %s"):format(preload, check.host))
    end
    check.test('with the preload', function()
        local output, status = run(PRELOAD, check.read(arg[0]))
        assert(status == 0, output)
    end)
    check.test('without the preload, the error names it', function()
        check.fails(ENOTSUP, 'LD_PRELOAD=' .. PRELOAD, heap.start({native = true}))
        check.fails(EINVAL, "'native' is 'yes'", heap.start({native = 'yes'}))
        assert(heap.start({native = false}))
        check.fails(EINVAL, "started without the option 'native'", heap.dump({view = 'native'}))
    end)
    check.test('behind another allocator, the error says so', function()
        check.contains(run('libc.so.6:' .. PRELOAD, "print(require('ljprof').heap.start({native = true})) os.exit(0)"),
            'put malloc.so first')
    end)
    check.test('what the allocator behind lacks is made from what it has', function()
        local allocator = os.getenv('LJPROF_BUILD') .. '/lib/partial_allocator.so'
        local output, status = run(PRELOAD .. ':' .. allocator, [[local ffi = require('ffi')
            ffi.cdef('void *valloc(size_t), *pvalloc(size_t), *memalign(size_t, size_t);')
            ffi.cdef('void *aligned_alloc(size_t, size_t); void free(void *);')
            local C = ffi.C
            for round = 1, 2 do
                for _, block in ipairs({C.valloc(1), C.pvalloc(1), C.memalign(4096, 1), C.aligned_alloc(4096, 4096)}) do
                    assert(block ~= nil and ffi.cast('uintptr_t', block) % 4096 == 0)
                    C.free(block)
                end
                assert(C.pvalloc(-1LL) == nil and C.memalign(1, 1) ~= nil)
                assert(round == 2 or require('ljprof').heap.start({native = true}))
            end
            os.exit(0)]])
        assert(status == 0, output)
    end)
    check.done()
end

ffi.cdef([[
    void *native_malloc(size_t size) asm("malloc");
    void native_free(void *block) asm("free");
    void *native_calloc(size_t count, size_t size) asm("calloc");
    void *native_realloc(void *block, size_t size) asm("realloc");
    void *native_reallocarray(void *block, size_t count, size_t size) asm("reallocarray");
    void *native_aligned_alloc(size_t alignment, size_t size) asm("aligned_alloc");
    void *native_memalign(size_t alignment, size_t size) asm("memalign");
    void *native_valloc(size_t size) asm("valloc");
    void *native_pvalloc(size_t size) asm("pvalloc");
    int native_posix_memalign(void **block, size_t alignment, size_t size) asm("posix_memalign");
]])
local C = ffi.C

-- 20 MB make 1,200 samples, so that 15% are five standard deviations. Each step fits in a ring, and a dump empties it.
local COUNT, SIZE, EVERY = 20000, 1000, 16384

local function start() assert(heap.start({native = true, every = EVERY})) end

local function bytes(part, view, label) return (stacks.under(part, {view = view or 'native', label = label}, heap)) end

local function check_leak(found, expected) check.near(found / (expected or COUNT * SIZE), 1, 0.15) end

check.test('leaks stand under their Lua functions, and what is freed is absent', function()
    local function compiled() for _ = 1, COUNT do C.native_malloc(SIZE) end end
    local function interpreted() for _ = 1, COUNT do C.native_malloc(SIZE) end end
    local function in_module() leaky.leak(COUNT, SIZE) end
    local function tidy() for _ = 1, COUNT do C.native_free(C.native_malloc(SIZE)) end end
    local function in_lua() return {('x'):rep(MIB)} end
    check.reset_compiler()
    jit.off(interpreted)
    start()
    for _, work in ipairs({compiled, interpreted, in_module, tidy, in_lua}) do
        work()
        assert(heap.dump())
    end
    local is_compiled = false
    for pc = 1, require('jit.util').funcinfo(compiled).bytecodes - 1 do
        local name = 6 * bit.band(require('jit.util').funcbc(compiled, pc), 0xff)
        is_compiled = is_compiled or require('jit.vmdef').bcnames:sub(name + 1, name + 5) == 'JFORL'
    end
    assert(is_compiled)
    for _ = 1, 2 do
        for _, name in ipairs({';compiled ', ';interpreted ', ';in_module ', ';leaky_leak;leaky_fill'}) do
            check_leak(bytes(name))
            assert(bytes(name, 'allocated') < MIB)
        end
        check.equal(bytes(';tidy '), 0)
        assert(bytes(';in_lua ', 'allocated') >= MIB)
        check.equal(bytes('leaky_fill;'), 0)
        heap.stop()
    end
    start()
    check.equal(bytes(';compiled '), 0)
end)

check.test('each function of the family counts, with labels', function()
    local out = ffi.new('void *[1]')
    local family = {
        calloc = function() return C.native_calloc(4, MIB / 4) end,
        realloc = function() return C.native_realloc(C.native_malloc(2 * MIB), MIB) end,
        reallocarray = function() return C.native_reallocarray(nil, 4, MIB / 4) end,
        aligned_alloc = function() return C.native_aligned_alloc(256, MIB) end,
        memalign = function() return C.native_memalign(256, MIB) end,
        valloc = function() return C.native_valloc(MIB) end,
        pvalloc = function() return C.native_pvalloc(MIB) end,
        posix_memalign = function() return C.native_posix_memalign(out, 256, MIB) == 0 and out[0] end,
    }
    start()
    for name, allocate in pairs(family) do
        local block = ljprof.with_labels({call = name}, allocate)
        check.equal(bytes('', 'native', 'call:' .. name), MIB)
        assert(C.native_realloc(block, 2 ^ 62) == nil and ffi.errno() == ENOMEM)
        assert(C.native_reallocarray(block, 2 ^ 62, 4) == nil and ffi.errno() == ENOMEM)
        check.equal(bytes('', 'native', 'call:' .. name), MIB)
        C.native_free(block)
        check.equal(bytes('', 'native', 'call:' .. name), 0)
    end
end)

check.test('other threads resize, free and leak', function()
    start()
    leaky.leak(COUNT, SIZE)
    check_leak(bytes('leaky_fill'))
    leaky.resize_on_thread(COUNT, 2 * SIZE)
    check.equal(bytes('leaky_fill'), 0)
    check_leak(bytes('leaky_thread_resize'), 2 * COUNT * SIZE)
    leaky.resize_on_thread(COUNT, 0)
    check.equal(bytes('leaky_thread_resize'), 0)
    leaky.leak_on_threads(COUNT / 4, SIZE)
    check_leak(bytes('leaky_thread_leak') + bytes('[other threads]'))
end)

check.test("ljprof's own threads stay out", function()
    assert(heap.start({native = true, every = 1}))
    local server = assert(ljprof.serve({port = 0}))
    check.contains(host.shell(('curl -s %s/profile/symbols'):format(server.url)), 'libc')
    check.equal(bytes('worker_run'), 0)
    assert(bytes('') > 0)
    server:close()
end)

check.test('a signal stack is not walked, and a small stack is not overrun', function()
    start()
    leaky.leak_on_signal_stack(3, MIB)
    check.equal(bytes('[dropped]'), 3 * MIB)
    assert(leaky.leak_on_small_stack(2, MIB))
    check.equal(bytes('leaky_fill'), 2 * MIB)
end)

check.test('beside a profile of time, and across a fork', function()
    local function in_child() leaky.leak(1, MIB) end
    start()
    assert(ljprof.start(host.TOP_RATE))
    host.gain_samples(function() C.native_free(C.native_malloc(EVERY)) end)
    host.in_fork(function()
        in_child()
        start()
        in_child()
        check.equal(bytes('leaky_fill'), MIB)
    end)
    check.equal(bytes('leaky_fill'), 0)
end)

check.done()
