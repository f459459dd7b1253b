-- The history: finding a spike afterwards, and what it forgets.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')
local stacks = require('stacks')

local ENOENT, EINVAL = 2, 22
local history = ljprof.history

local function sleep(seconds)
    host.libc.nanosleep(ffi.new('long[2]', math.floor(seconds), seconds % 1 * 1e9), nil)
end

local function quiet() check.burn(0.01) sleep(0.02) end
local function spike() check.burn(0.01) end

-- Returns the Unix time at which it ended.
local function phase(work, seconds)
    local deadline = check.now() + seconds
    repeat work() until check.now() > deadline
    return check.now()
end

check.test('before the start', function()
    check.fails(EINVAL, 'ljprof.history.start()', history.dump())
    check.fails(EINVAL, 'history is not running', history.stop())
    check.fails(EINVAL, "'keep' is 0", history.start({keep = 0}))
    check.fails(EINVAL, "unknown option 'seconds'", history.start({seconds = 1}))
end)

check.test('a spike of 2 s is in its window and not in the neighbours, beside a manual profile', function()
    assert(history.start())
    check.fails(EINVAL, 'history is running already', history.start())
    local began = phase(quiet, 0.7)
    assert(ljprof.start({interval = 2}))
    local ended = phase(spike, 2)
    assert(ljprof.stop())
    phase(quiet, 0.7)
    local function found(name, from, to)
        return (stacks.under(';' .. name .. ' ', {from = from, to = to}, history))
    end
    -- Time is kept to ten intervals.
    local STEP = 0.11
    local all = found('spike')
    check.near(all * 0.01, ljprof.report().cpu_seconds, 0.1)
    check.equal(found('spike', began - STEP, ended + STEP), all)
    check.equal(found('quiet', began + STEP, ended - STEP), 0)
    check.equal(found('spike', nil, began - STEP) + found('spike', ended + STEP), 0)
    assert(found('quiet', nil, began - STEP) > 0 and found('quiet', ended + STEP) > 0)
    check.equal(found('spike', nil, began + 1) + found('spike', began + 1), all)
    check.equal(ljprof.report().origin, 'lua')
    assert(history.stop())
    check.equal(select(2, stacks.folded({}, history)), history.report().samples + history.report().overruns)
    check.fails(EINVAL, "later than 'from'", history.dump({from = -1, to = -2}))
    check.fails(ENOENT, 'later than the last sample', history.dump({from = check.now() + 60}))
end)

check.test('old samples go, and a window that has aged out says what is kept', function()
    assert(history.start({keep = 1, interval = 2}))
    local ended = phase(spike, 0.3)
    phase(quiet, 1.2)
    check.equal(stacks.under(';spike ', {}, history), 0)
    check.fails(ENOENT, 'the history keeps from=', history.dump({to = ended}))
    check.contains(history.dump({from = ended - 10, format = 'data'}), 'begins too early')
    local started = history.report().started
    repeat quiet() until history.report().started ~= started
    assert(history.stop())
    local report = history.report()
    check.near(report.cpu_seconds, (report.samples + report.overruns) * 0.002, 0.05)
end)

check.test('under the memory cap the oldest samples go, with their stacks, and labels stay right', function()
    check.write('body.luac', string.dump(function()
        local profiler, child_stacks = require('ljprof'), require('stacks')
        assert(profiler.history.start({interval = 3600000}))
        jit.off()
        for i = 1, 12000 do
            local chunk = loadstring('local steer = ... steer() return', '@chunk' .. i .. '.lua')
            profiler.with_labels({part = math.floor(i / 100)}, chunk, child_stacks.c.steer)
            if i % 400 == 0 then
                -- Lets time pass, and the store be tidied.
                require('host').libc.poll(nil, 0, 150)
            end
        end
        local text = profiler.history.dump({format = 'folded'})
        print(text:find('chunk1.lua', 1, true) ~= nil, text:find('chunk12000.lua', 1, true) ~= nil)
        text = profiler.history.dump({format = 'folded', label = 'part:115'})
        print(select(2, text:gsub('\n', '')), (select(2, text:gsub('chunk115%d%d.lua', ''))))
    end))
    local output = check.run("dofile('body.luac') os.exit(0)", 'LJPROF_MEMORY_MB=4 ' .. check.host)
    check.equal(output, 'false\ttrue\n100\t100\n')
end)

check.done()
