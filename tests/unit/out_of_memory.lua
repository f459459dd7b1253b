-- Uses the profiler while out_of_memory_test.c fails one allocation. Each call gives a whole result or
-- ENOMEM, and then works when it is tried again.
local sample, has_failed, stop_failing, count_samples, formats = ...
local ljprof = require('ljprof')
local ENOMEM, SAMPLES = 12, 3

local function insist(call, options)
    local result, message, errno = call(options)
    if result then
        return result
    end
    assert(has_failed() and errno == ENOMEM and message:find('memory'), message)
    return assert(call(options))
end

local function read(path)
    local file = assert(io.open(path))
    local content = file:read('*a')
    file:close()
    return content
end

local function work()
    sample()
    return 'x'
end

for _, source in ipairs({ljprof.history, ljprof.heap}) do
    insist(source.start, source == ljprof.heap and {every = 1024} or {interval = 3600000, clock = 'wall'})
    string.gsub(('x'):rep(1e5), '^.', work)
    insist(source.dump, {format = 'data'})
    insist(source.stop)
end

-- No tick comes in an hour, so the samples are those that are asked for.
insist(ljprof.start, {interval = 3600000, path = 'stream.bin'})
for _ = 1, SAMPLES do
    string.gsub('x', '.', work)
end
assert(insist(ljprof.report).samples == SAMPLES)
assert(insist(ljprof.stack):find('out_of_memory.lua', 1, true))

-- A stop that fails may have ended the profile all the same, with its file incomplete.
local stopped, message, errno = ljprof.stop()
assert(stopped or has_failed() and errno == ENOMEM, message)
if insist(ljprof.report).running then
    assert(not stopped)
    stopped = assert(ljprof.stop())
end

local files = {}
for _, format in ipairs(formats) do
    files[format] = insist(ljprof.dump, {format = format})
end
insist(ljprof.dump, {path = 'dump.folded'})

stop_failing()
for format, file in pairs(files) do
    assert(file == assert(ljprof.dump({format = format})), format .. ' was not whole')
end
assert(read('dump.folded') == files.folded)

local total, dropped = 0, 0
for stack, count in files.folded:gmatch('([^\n]*) (%d+)\n') do
    total = total + count
    if stack == '[dropped]' then
        dropped = dropped + count
    else
        assert(stack:find('main chunk .*;string.gsub;.*out_of_memory.lua:%d+%);'), stack)
    end
end
assert(total == SAMPLES and dropped == ljprof.report().dropped)
assert(dropped == 0 or has_failed())
assert(count_samples(files.sysprof) == SAMPLES)
assert(not stopped or count_samples(read('stream.bin')) == SAMPLES)
