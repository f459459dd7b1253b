-- Labels and the sampling allocator, interpreted and compiled, with the history and the wall clock on.
local ljprof = require('ljprof')

local OUTER, INNER = {route = 'outer'}, {route = 'inner'}
local kept = {}

local function allocating(i)
    kept[1] = {i}
    return i
end

local function failing() error(kept) end

local function handling(i)
    ljprof.label('step', 'bare')
    local result = ljprof.with_labels(INNER, allocating, i)
    ljprof.label('step')
    return result
end

local function serving()
    local sum = 0
    for i = 1, 6 do sum = sum + handling(i) end
    return sum
end

local function main()
    local sum = ljprof.with_labels(OUTER, serving)
    return sum + (pcall(ljprof.with_labels, INNER, failing) and 0 or 1)
end

local function prepare()
    -- Learns the labels, which takes many instructions.
    main()
    jit.flush()
    jit.opt.start('hotloop=3')
    ljprof.heap.stop()
    assert(ljprof.heap.start({every = 1024}))
    ljprof.history.stop()
    assert(ljprof.history.start({interval = 3600000, clock = 'wall'}))
end

-- No sample has a label of a scope that it is not in.
local function verify(folded)
    for stack in pairs(folded({label = 'route:inner'})) do
        assert(stack:find(';serving ') or stack:find(';failing ') or stack:find(';[ljprof]', 1, true), stack)
    end
    for stack in pairs(folded({label = 'route:'})) do
        assert(not stack:find(';serving ') or stack:find('[truncated]', 1, true), stack)
    end
    assert(select(2, folded({label = 'step:bare'})) > 0 and select(2, folded({view = 'allocated'}, ljprof.heap)) > 0)
    local history, report = ljprof.history.report(), ljprof.report()
    assert(history.samples >= report.samples,
        ('%d of %d samples; %s'):format(history.samples, report.samples, table.concat(history.warnings, ' ')))
end

local FFI_CALL = 'ffi.__call'

return {main = main, prepare = prepare, verify = verify, is_compiled = true, calls = {
    main = 'serving pcall',
    pcall = 'failing',
    serving = 'handling',
    handling = 'labels.label allocating ' .. FFI_CALL,
    ['labels.label'] = FFI_CALL,
    failing = 'error',
}, possible = {
    -- What with_labels calls for itself, under [ljprof].
    main = 'type rawget ' .. FFI_CALL,
    handling = 'type rawget',
    pcall = 'type rawget error ' .. FFI_CALL,
    ['labels.label'] = 'type',
}}
