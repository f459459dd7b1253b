-- What the parts of the benchmark share: the programs and the statistics.
local check = require('check')
local ffi = require('ffi')

ffi.cdef([[
    void metronome_set_handler(int is_empty);
    int metronome_start(long interval_ns);
    void metronome_stop(void);
    long metronome_signals;
    int measure_poll(void *descriptors, unsigned long count, int ms) asm("poll");
]])

local measure = {metronome = ffi.load(os.getenv('LJPROF_BUILD') .. '/lib/metronome.so')}

function measure.sleep(seconds)
    local deadline = check.now() + seconds
    repeat ffi.C.measure_poll(nil, 0, math.max(1000 * (deadline - check.now()), 0)) until check.now() >= deadline
end

function measure.quantile(values, part)
    local sorted = {}
    for i, value in ipairs(values) do sorted[i] = value end
    table.sort(sorted)
    return sorted[math.max(math.ceil(part * #sorted), 1)]
end

-- The median, and the quartiles around it.
function measure.spread(values, format)
    return (format .. ' (' .. format .. ' to ' .. format .. ')'):format(
        measure.quantile(values, 0.5), measure.quantile(values, 0.25), measure.quantile(values, 0.75))
end

function measure.say(format, ...)
    print(format:format(...))
    io.stdout:flush()
end

function measure.private_mib()
    return check.read('/proc/self/smaps_rollup'):match('Private_Dirty:%s*(%d+)') / 1024
end

local function compiled(n)
    local x = 0
    for i = 1, n * 100 do x = bit.bxor(x * 3, i) end
    return x
end

local function interpreted(n)
    local x = 0
    for i = 1, n * 20 do x = (x + i) * 0.5 end
    return x
end
jit.off(interpreted)

local kept = {} -- luacheck: ignore 241 (it keeps the compiler from removing the allocation)

local function allocating(n)
    for i = 1, n * 5 do kept[1] = {i} end
end

local TEXT = ('a few words '):rep(3)

local function in_c(n)
    for _ = 1, n do TEXT:find('%s+%d') end
end

measure.PROGRAMS = {
    {name = 'compiled', run = compiled}, {name = 'interpreted', run = interpreted},
    {name = 'allocating', run = allocating}, {name = 'in C', run = in_c},
}

local function frame_count()
    local count = select(2, require('ljprof').stack():gsub('\n', ''))
    return count
end

-- Calls `work` under Lua frames and, in turn, the C frames of table.sort, about `depth` frames in all.
local function descend(levels, work)
    if levels <= 0 then
        work()
    elseif levels % 10 == 0 then
        local is_done = false
        table.sort({1, 2}, function()
            if not is_done then descend(levels - 6, work) end
            is_done = true
        end)
    else
        descend(levels - 1, work)
    end
end
jit.off(descend, true)

-- Returns a function that runs its argument at least `depth` frames deep, and the depth that it is.
function measure.at_depth(depth)
    local levels, found = -1, 0
    local function run(work) descend(levels, work) end
    local function count() found = frame_count() end
    while found < depth do
        levels = levels + 1
        run(count)
    end
    return run, found
end

-- The `n` for which a program runs this long.
function measure.calibrate(program, seconds)
    program.run(1000)
    local began = check.cpu_seconds()
    program.run(20000)
    return math.ceil(20000 * seconds / (check.cpu_seconds() - began))
end

return measure
