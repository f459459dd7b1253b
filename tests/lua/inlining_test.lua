-- Which function gets an allocation, a call or time, among those that are inlined in one trace.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local stacks = require('stacks')

-- `is_valid` has the last snapshot before the function under test, and does no work.
local PRELUDE = 'local ffi, c, kept = ... local function is_valid(i) if i < 0 then return false end return true end\n'

local function compile(source)
    check.reset_compiler()
    local body = assert(loadstring(PRELUDE .. source, '=case'))(ffi, stacks.c, {})
    body()
    return body
end

-- The shares, in percent, by the line that defines the innermost function.
local function shares(counts)
    local by_line, total = setmetatable({}, {__index = function() return 0 end}), 0
    for stack, count in pairs(counts) do
        local line = tonumber(stack:match('.*%(case:(%d+)%)'))
        if line and not stack:find('[JIT compiler]', 1, true) then
            by_line[line], total = by_line[line] + count, total + count
        end
    end
    for line, count in pairs(by_line) do by_line[line] = 100 * count / total end
    return by_line
end

local function allocated(source)
    local body = compile(source)
    -- The collector allocates too, when it resizes the table of strings.
    collectgarbage()
    collectgarbage('stop')
    assert(ljprof.heap.start({every = 1024}))
    body()
    collectgarbage('restart')
    local counts, report = stacks.folded({view = 'allocated'}, ljprof.heap), ljprof.heap.report()
    assert(ljprof.heap.stop())
    assert(report.vmstate.TRACE > 4 * report.vmstate.LFUNC, 'the loop was not compiled')
    return shares(counts)
end

local LOOP = '\nreturn function() for i = 1, 1e5 do if is_valid(i) then kept[1] = %s end end end'

for name, case in pairs({
    ['an empty table'] = {'local function make() return {} end', 'make()'},
    ['a table with fields'] = {'local function make(i) return {id = i, a = 1} end', 'make(i)'},
    ['a string'] = {'local function make(i) return "key:" .. i end', 'make(i)'},
    ['a built-in'] = {'local function make(i) return string.format("%d", i) end', 'make(i)'},
    ['cdata'] = {'local function make() return (ffi.new("int[8]")) end', 'make()'},
    ['a field of a module'] = {'local m = {} function m.make() return {} end', 'm.make()'},
    ['a method'] = {'local m = {} function m:make() return {} end\n'
        .. 'local function get(o) return (o:make()) end local o = setmetatable({}, {__index = m})', 'get(o)'},
    ['a tail call'] = {'local function make() return {} end\nlocal function get() return make() end', 'get()'},
    ['after a test that left the loop'] = {'local function make() return {} end\n'
        .. 'local function get(o) if not o then error("no " .. o) end return (make()) end', 'get(kept)'},
}) do
    check.test('an allocation goes to the function that makes it: ' .. name, function()
        check.near(allocated(case[1] .. LOOP:format(case[2]))[2], 100, 1)
    end)
end

check.test('two allocations of one kind between two snapshots', function()
    local by_line = allocated([[local function first() return {} end
        local function second() return {} end
        return function() for _ = 1, 1e5 do kept[1], kept[2] = first(), second() end end]])
    check.near(by_line[2], 50, 4)
    check.near(by_line[3], 50, 4)
end)

check.test('a table that grows counts for the function that adds to it', function()
    local by_line = allocated([[local function add(set, i) set[-i] = true end
        return function() local set = {} for i = 1, 1e5 do if is_valid(i) then add(set, i) end end end]])
    check.near(by_line[2], 100, 1)
end)

check.test('what a hidden callee allocates goes to its caller, not to a function that has returned', function()
    local by_line = allocated('local makers = {function() return {} end}' .. LOOP:format('makers[1]()'))
    check.equal(by_line[1], 0)
    check.near(by_line[2] + by_line[3], 100, 1)
end)

check.test('an FFI call has the function that makes it', function()
    local body = compile([[local wanted = ffi.new('int[1001]')
        local function calling(i) c.steer_if(wanted[i]) end
        return function(steers)
            wanted[900] = steers or 0
            for i = 1, 1000 do if is_valid(i) then calling(i) end end
        end]])
    check.equal(stacks.only(function() body(1) end):match('%(case:4%);.*%((.*)%);%[compiled%];steer_if'), 'case:3')
end)

check.test('time in two functions without guards, 25:75', function()
    -- Each step waits for the one before, so time follows the count of steps.
    local step = 'x = math.sqrt(x + 2) '
    local body = compile(([[local function light(x) %s return x end
        local function heavy(x) %s return x end
        return function() local x = 1 for _ = 1, 1e5 do x = heavy(light(x)) end return x end]])
        :format(step:rep(8), step:rep(24)))
    assert(ljprof.start({interval = 0.2}))
    check.burn(0.5, body)
    assert(ljprof.stop())
    local by_line = shares(stacks.folded())
    local noise = 5 * math.sqrt(25 * 75 / ljprof.report().samples)
    check.near(by_line[2], 25, noise + 2)
    check.near(by_line[3], 75, noise + 2)
end)

check.test('a finalizer that runs from the exit of a trace has its whole stack', function()
    local steer, finalized = require('steer'), 0
    local function finalize()
        finalized = finalized + 1
        if finalized <= 2000 and finalized % 20 == 0 then steer.now() end
    end
    local function making()
        while finalized < 2000 do ffi.gc(ffi.new('char[100]'), finalize) end
    end
    collectgarbage()
    check.reset_compiler()
    local _, total = stacks.steered(making)
    assert(total > 20, total)
    check.equal(ljprof.report().truncated, 0)
    check.equal(stacks.under(';making ('), total)
end)

check.done()
