-- Steers the sampler to a place, and reads the stacks of a profile.
local ffi = require('ffi')
local ljprof = require('ljprof')

ffi.cdef([[
    void steer(void);
    void steer_if(int wanted);
    void steer_without_rules(void);
    void steer_with_wrong_rules(void);
    void steer_in_libc(int wanted);
    void steer_burn_thread(double seconds);
    void steer_crash(void);
    void steer_crash_in_malloc(void);
    void steer_crash_after_corruption(void);
    int raise(int signal);
    void qsort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));
]])

local stacks = {c = ffi.load(os.getenv('LJPROF_BUILD') .. '/lib/steer.so')}

-- A profile as {[stack] = count}, and its total. `source` is ljprof.history or ljprof.heap, if not the latest one.
function stacks.folded(options, source)
    local counts, total, query = {}, 0, {format = 'folded'}
    for name, value in pairs(options or {}) do
        query[name] = value
    end
    for stack, count in assert((source or ljprof).dump(query)):gmatch('([^\n]+) (%d+)\n') do
        counts[stack] = tonumber(count)
        total = total + tonumber(count)
    end
    return counts, total
end

-- The count of the stacks that hold `part`, and their share in percent.
function stacks.under(part, options, source)
    local counts, total = stacks.folded(options, source)
    local found = 0
    for stack, count in pairs(counts) do
        found = found + (stack:find(part, 1, true) and count or 0)
    end
    return found, 100 * found / total
end

-- Runs `body` with a clock that never ticks, so that only steered samples count.
function stacks.steered(body, mode)
    assert(ljprof.start({interval = 3600000, mode = mode}))
    body()
    assert(ljprof.stop())
    return stacks.folded()
end

-- The whole stack of the one sample that `body` takes.
function stacks.only(body, mode)
    local counts, total = stacks.steered(body, mode)
    assert(total == 1, total .. ' samples')
    return (next(counts))
end

local function is_kept(frame)
    return frame:find('^steer') or frame:find('^%[') or frame:find('^%a+%.[%a_]+$') or frame:find('^x?pcall$')
        or frame:find(' %(.*:%d+%)$')
end

-- What lies inside stacks.steered(), without places and without the host's own native frames.
function stacks.shape(stack)
    local frames = {}
    for frame in (stack:match('stacks%.steered %b();(.*)') or stack):gmatch('[^;]+') do
        if is_kept(frame) then
            frames[#frames + 1] = frame:gsub(' %(.*:%d+%)$', '')
        elseif frame:find('^qsort') and frames[#frames] ~= 'qsort' then
            frames[#frames + 1] = 'qsort'
        end
    end
    return table.concat(frames, ';')
end

return stacks
