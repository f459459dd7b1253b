-- Programs that the compiler gives up on, each beside what following the advice makes of it.
-- `--start` marks the line where the trace starts, and `--at` the one where it fails.
local check = require('check')
local ljprof = require('ljprof')

local causes = {}

local function loop(body, count, before)
    return ('%s\nreturn function(...)\n local sum = 0\n for i = 1, %s do --start\n%s\n end\n return sum\nend')
        :format(before or '', count or '2e5', body)
end

local TEXT = "local text = ('ab'):rep(8) .. ',' local numbers = {} for i = 1, 64 do numbers[i] = i end"
local FFI = [[local ffi = require('ffi')
pcall(ffi.cdef, 'typedef struct { int quot, rem; } cause_div_t; cause_div_t cause_div(int, int) asm("div");')
pcall(ffi.cdef, 'int cause_abs(int) asm("abs");')
pcall(ffi.cdef, 'typedef struct { int a; struct { int x; } inner; } cause_nested_t;')]]
local CALLER = '\nreturn function() local sum = 0 for i = 1, 2e5 do sum = sum + step(i) end return sum end'
local STEPS = (' x = x * 0.5 + i'):rep(8)

-- Each turn adds `count` statements, all on one line; in `parts` loops.
local function long(statement, count, parts)
    local body = ('for i = 1, 300 do --start\n%s --at\nend\n'):format(statement:rep(count / parts))
    return ('local sum, half = 0.5, 0.5 half = half + 0\nreturn function() local x, h = sum, half\n%s sum = x end')
        :format(body:rep(parts))
end

-- More hot loops than a small cache of traces holds.
local MANY = [[local loops = {}
for n = 1, 120 do
  loops[n] = loadstring('local x = 0 for i = 1, 200 do' .. (' x = x * 0.5 + i'):rep(20) .. ' end', '=loop' .. n)
end
return function() for _, run in ipairs(loops) do run() end end]]

causes.LIST = {
    {
        name = 'a closure', state = 'blacklisted', reason = 'NYI: bytecode FNEW', advice = 'outside the loop',
        source = loop('local function add(a) return a + 1 end --at\nsum = add(sum)'),
        mended = loop('sum = add(sum)', '5e6', 'local function add(a) return a + 1 end'),
    }, {
        name = 'a captured local', state = 'blacklisted', reason = 'NYI: bytecode UCLO', advice = 'pass it the value',
        source = 'return function() local sum = 0\nfor i = 1, 2e6 do --start\n'
            .. 'local v = i if v < 0 then sum = (function() return v end)() end end --at\nreturn sum end',
        mended = loop('if i < 0 then sum = get(i) end', '5e6', 'local function get(v) return v end'),
    }, {
        name = 'a built-in', state = 'stitched', reason = 'NYI: built-in string.match', advice = 'plain string.find',
        source = loop("sum = sum + 1\nlocal head = text:match('^(.-),') --at\nsum = sum + #head", '3e4', TEXT),
        mended = loop("sum = sum + #text:sub(1, text:find(',', i % 2 + 1, true) - 1)", '5e5', TEXT),
    }, {
        name = 'a C function', state = 'stitched', reason = 'NYI: C function check_nothing', advice = 'through the FFI',
        source = loop('sum = sum + 1\nlocal is_valid = check_nothing() --at\nsum = sum + (is_valid and 1 or 0)', '3e4',
            "local check_nothing = require('ljprof.core').kinds.jit.check"),
        mended = loop('sum = sum + ffi.C.cause_abs(i)', '3e6', FFI),
    }, {
        name = 'a switch of coroutines', state = 'stitched', advice = 'more work',
        reason = rawget(_G, 'ngx') and 'NYI: C function ' or 'NYI: built-in coroutine.',
        source = 'local step = coroutine.create(function() while true do coroutine.yield() end end) '
            .. 'return function() for _ = 1, 1e5 do coroutine.resume(step) end end --start --at',
        mended = 'local step = coroutine.wrap(function() while true do local x = 0 '
            .. 'for i = 1, 3e6 do x = x * 0.5 + i end coroutine.yield(x) end end) return function() step() end',
    }, {
        name = 'varargs', state = 'blacklisted', reason = 'NYI: bytecode VARG', advice = 'before the loop',
        source = loop('sum = sum + math.max(i, ...) --at', '4e5'),
        mended = 'return function(...) local a, b = ... local sum = 0 '
            .. 'for i = 1, 5e6 do sum = sum + math.max(i, a, b) end return sum end',
    }, {
        name = 'a long trace', state = 'aborting|blacklisted', reason = 'trace too long', advice = 'Split the loop',
        source = long(' x = x * h + h', 2400, 1),
        mended = long(' x = x * h + h', 2400, 3):gsub('300', '1000'),
    }, {
        name = 'many branches', state = 'aborting|blacklisted', reason = 'too many snapshots', advice = 'Split the',
        source = long(' x = x + h if x < 0 then x = 0 end', 600, 1):gsub('300', '2000'),
        mended = long(' x = x + h if x < 0 then x = 0 end', 600, 3):gsub('300', '10000'),
    }, {
        name = 'an unstable type', state = 'blacklisted', reason = 'type instability', advice = 'one type',
        source = "return function() local a, b, c, d, e, f, g = 1.5, 'b', {}, true, print, false, nil\n"
            .. 'for _ = 1, 1e6 do --start\na, b, c, d, e, f, g = b, c, d, e, f, g, a --at\nend return a end',
        mended = 'return function() local a, b, c, d, e, f, g = 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5\n'
            .. 'for _ = 1, 5e6 do a, b, c, d, e, f, g = b, c, d, e, f, g, a end return a end',
    }, {
        name = 'a blacklisted callee', state = 'blacklisted', reason = 'NYI: bytecode FNEW', advice = 'closure',
        source = 'local function step(i) return i < 0 and 0 or #{\nfunction() end} end --at\n'
            .. 'for i = 1, 3e5 do step(i) end\n'
            .. loop('local x = step(i)' .. STEPS:rep(10) .. ' sum = sum + x', '1e5'),
        mended = 'local function empty() end local function step(i) return i < 0 and 0 or #{empty} end' .. CALLER,
    }, {
        name = 'jit.off', state = 'off', reason = 'disabled for function', advice = 'Remove that call',
        source = 'local function run() --at\nlocal x = 0\nfor i = 1, 2e5 do --start\n' .. STEPS
            .. '\nend end jit.off(run) return run',
        mended = 'return function() local x = 0 for i = 1, 4e5 do' .. STEPS .. ' end return x end',
    }, {
        name = 'a struct by value', state = 'blacklisted', reason = 'C function type', advice = 'only numbers',
        source = loop('local x = ffi.C.cause_div(i, 7).rem --at\n' .. STEPS:rep(10), '1e5', FFI),
        mended = loop('sum = sum + ffi.C.cause_abs(i) % 7', '2e6', FFI),
    }, {
        name = 'a nested initializer', state = 'blacklisted', reason = 'C type conversion', advice = 'assign its',
        source = loop('local x = new(i).a --at\n' .. STEPS:rep(10), '1e5',
            FFI .. " local new = ffi.typeof('cause_nested_t')"),
        mended = loop('it.a = i sum = sum + it.a', '5e6', FFI .. " local it = ffi.new('cause_nested_t')"),
    }, {
        name = 'a storm at maxtrace', state = 'aborting', reason = 'flushed at maxtrace', advice = 'maxtrace=8000',
        options = {'maxtrace=20'}, source = MANY, mended_options = {'maxtrace=8000'}, mended = MANY:gsub('200', '2000'),
        warning = 'again and again at maxtrace=20',
    }, {
        name = 'a storm at maxmcode', state = 'aborting', reason = 'flushed at maxmcode', advice = 'maxmcode=40960',
        options = {'sizemcode=8', 'maxmcode=16'}, source = MANY, mended_options = {'maxmcode=40960'},
        mended = MANY:gsub('200', '2000'), warning = 'again and again at maxmcode=16',
    },
}

-- Some VMs never compile this, and the others always do.
causes.PAIRS = {
    name = 'pairs', state = 'blacklisted', reason = 'NYI: bytecode I', advice = 'keys in an array',
    source = loop('for _, v in pairs(map) do sum = sum + v end --at', '2e5', 'local map = {a = 1, b = 2, c = 3}'),
    mended = loop('for k = 1, #keys do sum = sum + map[keys[k]] end', '5e5',
        "local map, keys = {a = 1, b = 2, c = 3}, {'a', 'b', 'c'}"),
}

function causes.line_of(source, mark)
    local position = source:find('--' .. mark, 1, true)
    return position and select(2, source:sub(1, position):gsub('\n', '')) + 1
end

-- Runs until a new profile has enough samples. The report is a C function, so it is seldom asked for.
function causes.sample(run)
    assert(ljprof.start({interval = 1}))
    repeat
        local deadline = check.cpu_seconds() + 0.05
        repeat run(1, 2) until check.cpu_seconds() > deadline
    until ljprof.report().samples >= 100
    assert(ljprof.stop())
end

local serial = 0

function causes.load(source)
    serial = serial + 1
    return assert(loadstring(source, ('=cause%d'):format(serial)))(), 'cause' .. serial
end

-- The report on a program, and the name of its chunk.
function causes.report_on(source, options)
    check.reset_compiler()
    jit.opt.start('maxtrace=1000', 'maxrecord=4000', 'maxmcode=2048', 'sizemcode=64', 'minstitch=0')
    jit.opt.start(unpack(options or {'maxtrace=1000'}))
    assert(ljprof.jit.start())
    local run, file = causes.load(source)
    for _ = 1, 3 do run(1, 2) end
    causes.sample(run)
    local report = assert(ljprof.jit.report())
    assert(ljprof.jit.stop())
    return report, file
end

function causes.describe(report)
    local lines = {unpack(report.warnings)}
    for _, site in ipairs(report.sites) do
        lines[#lines + 1] = ('%g%% %s:%d %s, %s at %s'):format(site.share, site.file, site.line, site.state,
            site.reason, site.at and site.at.line)
    end
    return table.concat(lines, '\n')
end

-- The cause comes first, and the advice makes it go away.
function causes.verify(cause)
    local report, file = causes.report_on(cause.source, cause.options)
    local site = assert(report.sites[1], 'no site: ' .. causes.describe(report))
    local is_right, problem = pcall(function()
        check.contains(site.reason, cause.reason)
        check.contains(cause.state, site.state)
        check.contains(site.advice, cause.advice)
        assert(site.share > 10 and site.share <= 100)
        if cause.warning then
            check.contains(report.warnings[1], cause.warning)
            assert(report.flushes >= 3)
            assert(site.file:find('^loop') and site.line == 1 or site.file == file and site.line == 5)
        else
            check.equal(#report.warnings, 0)
            check.equal(('%s:%d'):format(site.file, site.line), file .. ':' .. causes.line_of(cause.source, 'start'))
            check.equal(('%s:%d'):format(site.at.file, site.at.line), file .. ':' .. causes.line_of(cause.source, 'at'))
        end
    end)
    assert(is_right, ('%s\n%s'):format(problem, causes.describe(report)))
    check.equal(causes.describe((causes.report_on(cause.mended, cause.mended_options))), '')
end

return causes
