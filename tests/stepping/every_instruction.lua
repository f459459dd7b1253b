-- A signal at every instruction of each program. Runs under the stepper.
--
-- A program returns `main`, and `calls`: for each function, those that can be its callees on a stack.
-- No stack may have another call, and every call must be seen, except those listed as `possible`.
-- The programs run again, at other addresses, until LJPROF_STEPS instructions have been stepped.
-- From the second pass on, every source is running.
local check = require('check')
local ljprof = require('ljprof')
local stacks = require('stacks')
local stepped = require('stepped')

local STEPS = tonumber(os.getenv('LJPROF_STEPS')) or 1
local ATTEMPTS_MAX = 4
local PROGRAMS = {'calls', 'metamethods', 'errors', 'coroutines', 'memory', 'compiled', 'inlined', 'foreign',
    'watched'}
PROGRAMS[#PROGRAMS + 1] = check.is_tarantool and 'fibers' or nil

local directory = debug.getinfo(1, 'S').source:match('^@(.*)/') .. '/programs/'
local STATES = {['[GC]'] = true, ['[compiled]'] = true, ['[trace exit]'] = true, ['[JIT compiler]'] = true}

local function lua_name(frame)
    local is_builtin = frame:find('^%a+%.[%a_.]+$') or type(rawget(_G, frame)) == 'function'
    return frame:match('^(.-) %(.*:%d+%)$') or (is_builtin or STATES[frame]) and frame or nil
end

-- The calls in a stack, as "caller callee", from the harness or the root of a fiber inwards.
local function calls_in(stack)
    local inner = stack:match(';stacks%.steered %b();anonymous %b();stepped_run(.*)')
    local calls, caller = {}, inner and 'harness' or 'root'
    for frame in (inner or stack):gmatch('[^;]+') do
        local callee = lua_name(frame)
        if callee and (STATES[caller] or not STATES[callee]) then
            calls[#calls + 1] = caller .. ' ' .. callee
        end
        caller = callee or caller
    end
    return calls
end

local function prepare(program)
    collectgarbage('setstepmul', 200)
    collectgarbage()
    jit.flush()
    jit[program.is_compiled and 'on' or 'off']()
    if program.prepare then program.prepare() end
end

-- Fails on a call that the program cannot make. Returns, by call, whether it was seen or need not be.
local function check_stacks(program, counts)
    local seen, wrong = {['harness main'] = false}, {}
    for is_optional, calls in pairs({[false] = program.calls, [true] = program.possible}) do
        for caller, callees in pairs(calls) do
            for callee in callees:gmatch('%S+') do seen[caller .. ' ' .. callee] = is_optional end
        end
    end
    for stack, count in pairs(counts) do
        local is_lost = stack:find('[truncated]', 1, true) or stack:find('^%[dropped%]')
        assert(is_lost or stack:find('^[^;]*;__libc_start_main;') or stack:find('^coro_init'), stack)
        for _, call in ipairs(is_lost and {} or calls_in(stack)) do
            if seen[call] == nil then
                wrong[#wrong + 1] = ('%s, %d times in %s'):format(call, count, stack:gsub(' %b()', ''))
            else
                seen[call] = true
            end
        end
    end
    check.equal(table.concat(wrong, '\n'), '')
    return seen
end

-- Returns the counts of the instructions and of the truncated stacks.
local function step_through(program)
    prepare(program)
    local expected, sent, result = assert(program.main()), 0, nil
    local seen, report
    -- Signals come so fast that the ring overflows if a busy machine holds the collector up.
    for _ = 1, ATTEMPTS_MAX do
        prepare(program)
        local counts = stacks.steered(function() sent, result = stepped.run(program.main, 'everywhere') end)
        report = ljprof.report()
        check.equal(result, expected)
        check.equal(report.samples, sent)
        seen = check_stacks(program, counts)
        if report.dropped == 0 then break end
    end
    check.equal(report.dropped, 0)
    for call, was_seen in pairs(seen) do assert(was_seen, 'never seen: ' .. call) end
    if program.verify then program.verify(stacks.folded) end
    return sent, report.truncated
end

local function start_every_source()
    for name, options in pairs({history = {interval = 3600000, clock = 'wall'}, heap = {},
            requests = {interval = 3600000}, jit = {}}) do
        ljprof[name].stop()
        assert(ljprof[name].start(options))
    end
end

local steps, truncated = {all = 0}, {all = 0}
repeat
    local has_passed = 0
    for _, name in ipairs(PROGRAMS) do
        check.test(name, function()
            local sent, lost = step_through(dofile(directory .. name .. '.lua'))
            for _, key in ipairs({name, 'all'}) do
                steps[key], truncated[key] = (steps[key] or 0) + sent, (truncated[key] or 0) + lost
            end
            has_passed = has_passed + 1
        end)
    end
    start_every_source()
until steps.all >= STEPS or has_passed < #PROGRAMS

check.test('under 0.2% is truncated', function()
    for _, name in ipairs({'all', unpack(PROGRAMS)}) do
        local share = 100 * truncated[name] / steps[name]
        print(('%-12s %8d instructions, %.2f%% truncated'):format(name, steps[name], share))
    end
    assert(truncated.all < 0.002 * steps.all)
end)

check.done()
