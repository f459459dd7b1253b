-- The heap: who allocates, who keeps, and the allocator afterwards.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')
local stacks = require('stacks')

local EINVAL, MIB = 22, 2 ^ 20
local heap = ljprof.heap

local function bytes(name, view, wanted_label)
    return (stacks.under(';' .. name .. ' ', {view = view, label = wanted_label}, heap))
end

local function size_of(make)
    collectgarbage()
    collectgarbage('stop')
    local before = collectgarbage('count')
    make()
    local size = (collectgarbage('count') - before) * 1024
    collectgarbage('restart')
    return size
end

check.test('before the start', function()
    check.fails(EINVAL, 'ljprof.heap.start()', heap.dump())
    check.fails(EINVAL, 'heap is not running', heap.stop())
    check.fails(EINVAL, "'every' is 0", heap.start({every = 0}))
    check.fails(EINVAL, "'every' is 1.5", heap.start({every = 1.5}))
end)

check.test('a leak tops the live view, and a busier harmless allocator the allocated one', function()
    local leaked, recent = nil, {} -- luacheck: ignore 241 (keeps the compiler from removing the allocation)
    local function leak(n)
        for _ = 1, n do leaked = {leaked, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13} end
    end
    local function churn(n)
        for i = 1, n do recent[1] = {i, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13} end
    end
    churn(1)
    local each = size_of(function() jit.off(leak) leak(1e4) jit.on(leak) end) / 1e4
    local per_round = math.floor(MIB / each)
    -- 3,200 samples of the leak make 10% more than five standard deviations.
    assert(heap.start({every = 32 * 1024}))
    check.fails(EINVAL, 'heap is running already', heap.start())
    for _ = 1, 100 do
        leak(per_round)
        churn(10 * per_round)
    end
    local function measure()
        print(('leak: %.1f MiB live of 100; churn: %.1f MiB live, %.1f MiB allocated of 1000'):format(
            bytes('leak', 'live') / MIB, bytes('churn', 'live') / MIB, bytes('churn', 'allocated') / MIB))
        check.near(bytes('leak', 'live') / MIB, 100, 10)
        check.near(bytes('leak', 'allocated') / MIB, 100, 10)
        check.near(bytes('churn', 'allocated') / MIB, 1000, 100)
        check.near(bytes('churn', 'live') / MIB, 0, 1)
    end
    measure()
    collectgarbage()
    measure()
    assert(heap.report().vmstate.TRACE > heap.report().samples / 2)
    check.equal(heap.report().truncated + heap.report().dropped, 0)
    leaked = nil
    collectgarbage()
    -- Its compiled code stays.
    check.near(bytes('leak', 'live') / MIB, 0, 1)
end)

check.test('a deep stack is sampled less often, and the estimates hold', function()
    local function allocate(n)
        for _ = 1, n do ffi.new('char[4000]') end
        return 0
    end
    local function deep(depth, n) return depth == 0 and allocate(n) or 1 + deep(depth - 1, n) end
    local function shallow(n) return 1 + allocate(n) end
    jit.off()
    jit.flush()
    local each = size_of(function() allocate(1000) end)
    -- The gap is 256 KiB there, so 2,000 samples or more make 12% over five standard deviations.
    assert(heap.start({every = 16 * 1024}))
    -- A report drains the ring, which such stacks would fill on a busy machine.
    for _ = 1, 130 do
        deep(1280, 1000)
        heap.report()
    end
    check.near(heap.report().samples, 130 * each / (256 * 1024), 300)
    for _ = 1, 130 do
        deep(1280, 1000)
        shallow(1000)
        heap.report()
    end
    assert(heap.stop())
    check.near(bytes('shallow', 'allocated') / each, 130, 15)
    check.near(select(2, stacks.folded({view = 'allocated'}, heap)) / each, 390, 40)
end)

check.test('a stopped profile keeps what was live, and the next one starts afresh', function()
    local function large() return (('x'):rep(4 * MIB)) end
    assert(heap.start({every = 1024}))
    local kept = ljprof.with_labels({route = 'upload'}, large)
    for _ = 1, 8 do collectgarbage() end
    assert(heap.stop())
    local live = bytes('large', 'live', 'route:upload')
    assert(live >= #kept, live)
    kept = nil -- luacheck: ignore 311 (lets it be collected)
    collectgarbage()
    check.equal(bytes('large', 'live'), live)
    check.contains(heap.dump({format = 'svg'}), 'bytes live')
    assert(#heap.dump({format = 'sysprof'}) < MIB)
    assert(heap.start())
    check.equal(bytes('large', 'allocated'), 0)
end)

check.test('sampling every allocation changes no result, nor errno', function()
    local function deep(n) return n == 0 and {} or {deep(n - 1), tostring(n)} end
    assert(heap.start({every = 1}))
    assert(ljprof.start(host.TOP_RATE))
    for _ = 1, 5 do
        -- A new coroutine's stack moves several times.
        check.equal(coroutine.wrap(deep)(300)[2], '300')
        ffi.errno(77)
        local _ = {}
        check.equal(ffi.errno(), 77)
    end
    assert(bytes('deep', 'allocated') > 0)
end)

check.test('the allocator is put back, also under and over another wrapper', function()
    local allocator = require('allocator')
    local original = allocator.current()
    assert(heap.start())
    assert(allocator.current() ~= original)
    host.in_fork(function() check.equal(allocator.current(), original) end)
    assert(heap.stop())
    check.equal(allocator.current(), original)

    assert(heap.start({every = 1024}))
    allocator.wrap()
    local foreign = allocator.current()
    assert(heap.stop())
    check.equal(allocator.current(), foreign)
    assert(heap.start({every = 1024}))
    local function fill() return (('y'):rep(MIB)) end
    local _ = fill()
    assert(heap.stop())
    check.equal(allocator.current(), foreign)
    assert(bytes('fill', 'allocated') >= MIB)
    allocator.unwrap()
    assert(heap.start())
    assert(heap.stop())
    check.equal(allocator.current(), original)
end)

check.test('an allocator that takes our place is warned of, and the first allocation counts', function()
    local allocator = require('allocator')
    local large = ffi.typeof('char[1000000]')
    local function first() return (large()) end
    allocator.wrap()
    assert(heap.start({every = 1024}))
    local _ = first()
    check.equal(#heap.report().warnings, 0)
    allocator.unwrap()
    check.contains(heap.report().warnings[1], "replaced the VM's allocator")
    assert(bytes('first', 'allocated') >= 1e6)
end)

check.test('closing a VM that is sampled puts its allocator back in time', function()
    host.survives(function()
        local source = "assert(require('ljprof.core').kinds.heap.start({every = 1024})) " ..
            "for i = 1, 1e4 do kept = {} end"
        assert(require('allocator').closes_with_own(source))
    end)
end)

check.test('a finalizer that runs after ours cannot tie ljprof to the closing VM', function()
    local output = host.run(function()
        assert(require('allocator').closes_with_own([[
            last = newproxy(true)
            local core = require('ljprof.core')
            getmetatable(last).__gc = function()
                for _, start in ipairs({core.start, core.kinds.heap.start, core.on_crash, core.jitdump_start}) do
                    print((select(2, start())))
                end
            end
            assert(core.kinds.heap.start())
        ]]))
        assert(require('ljprof').start())
    end)
    check.equal(output, ('the VM is being closed\n'):rep(4))
end)

check.done()
