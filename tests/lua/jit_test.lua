-- The compiler's report. jit_causes_test.lua has the reasons and the advice.
local causes = require('jit_causes')
local check = require('check')
local host = require('host')
local ljprof = require('ljprof')

local EINVAL = 22
local CLOSURE = causes.LIST[1].source

check.test('start, stop and report refuse what makes no sense, and leave no hook', function()
    local function count_handlers()
        local count = 0
        for _ in pairs(debug.getregistry()._VMEVENTS or {}) do count = count + 1 end
        return count
    end
    local attach, handlers = jit.attach, count_handlers()
    check.fails(EINVAL, 'start it with ljprof.jit.start()', ljprof.jit.report())
    check.fails(EINVAL, 'not running', ljprof.jit.stop())
    check.fails(EINVAL, "unknown option 'keep'", ljprof.jit.start({keep = 1}))
    assert(ljprof.jit.start())
    check.fails(EINVAL, 'running already', ljprof.jit.start())
    assert(ljprof.jit.stop())
    check.equal(ljprof.jit.report().running, false)
    check.equal(jit.attach, attach)
    check.equal(count_handlers(), handlers)
end)

check.test('without samples, sites are listed and said to be unranked', function()
    check.reset_compiler()
    assert(ljprof.jit.start())
    causes.load(CLOSURE)()
    local report = ljprof.jit.report()
    check.contains(report.warnings[1], 'not ranked')
    check.equal(#report.sites, 1)
    local site = report.sites[1]
    check.equal(('%s %d %d'):format(site.state, site.aborts, site.share), 'blacklisted 11 0')
end)

check.test('a loop that was blacklisted before ljprof was loaded is found', function()
    check.write('old.lua', CLOSURE:gsub('return function', 'local function score') .. ' return score')
    local output = check.run([[
        local score = dofile('old.lua')
        score()
        local ljprof, causes = require('ljprof'), require('jit_causes')
        local function show()
            local site = ljprof.jit.report().sites[1]
            print(site['function'], site.line, site.state, site.aborts > 0, site.reason, site.at and site.at.line)
        end
        assert(ljprof.jit.start())
        causes.sample(score)
        show()
        jit.flush()
        show()
        jit.on(score)
        score()
        show()
        os.exit(0)]])
    check.equal(output:gsub('\t', ' '), 'score 4 blacklisted false NYI: bytecode FNEW 5\n'
        .. 'score 4 blacklisted false unknown: blacklisted before it was recorded nil\n'
        .. 'score 4 blacklisted true NYI: bytecode FNEW 5\n')
end)

check.test('an abort that a later trace has made good is no site', function()
    check.reset_compiler()
    assert(ljprof.jit.start())
    local run = causes.load('local function make() return function() end end\n'
        .. 'return function(n, fails) for _ = 1, n do if fails then make() end end end')
    local function has_loop()
        for _, site in ipairs(ljprof.jit.report().sites) do
            if site.line == 2 then return true end
        end
        return false
    end
    assert(ljprof.start({mode = 'D'}))
    run(2000, true)
    assert(has_loop())
    run(1e5, false)
    assert(not has_loop())
end)

check.test('a branch that fails in a compiled loop is a site', function()
    local source = 'return function() local x = 0 for i = 1, 2e5 do\nif i > 1000 then\nx = x + 1\n'
        .. 'local f = function() end\nend end end'
    local site = causes.report_on(source).sites[1]
    check.equal(('%d %s %d'):format(site.line, site.reason, site.at.line), '3 NYI: bytecode FNEW 4')
end)

check.test('the whole VM: a compiler that is off, and calls of jit.flush()', function()
    assert(ljprof.jit.start())
    jit.off()
    for _ = 1, 3 do jit.flush() end
    local report = ljprof.jit.report()
    check.equal(('%s %d %d'):format(report.enabled, report.flushes, report.traces), 'false 3 0')
    check.contains(report.warnings[1], 'compiler is off')
    check.contains(report.warnings[2], 'Remove the calls of jit.flush()')
    jit.on()
    causes.load('for _ = 1, 1000 do end')
    report = ljprof.jit.report()
    assert(report.enabled and report.traces > 0)
end)

local function failing_loops(count)
    local loops = {}
    for i = 1, count do loops[i] = loadstring('for _ = 1, 200 do local _ = function() end end', '=fails' .. i) end
    return loops
end

check.test('the whole VM: loops that are never blacklisted, until jit.off() is called for them', function()
    local loops = failing_loops(200)
    local function warnings()
        check.reset_compiler()
        assert(ljprof.jit.start())
        for _ = 1, 25 do for _, loop in ipairs(loops) do loop() end end
        assert(ljprof.jit.stop())
        return table.concat(ljprof.jit.report().warnings)
    end
    check.contains(warnings(), 'never blacklisted')
    for _, loop in ipairs(loops) do jit.off(loop) end
    check.lacks(warnings(), 'never blacklisted')
end)

check.test('in a storm, the estimate of aborts holds, and a trace that is made still counts', function()
    local loops, aborts = failing_loops(80), 0
    local function count(...) aborts = aborts + (... == 'abort' and 1 or 0) end
    local function storm() while aborts < 6e4 do for _, loop in ipairs(loops) do loop() end end end
    -- The function's entry may fail too, and is a site of its own.
    local sometimes = causes.load('local function make() return function() end end\n'
        .. 'return function(fails)\n for _ = 1, 200 do if fails then make() end end end')
    loops[#loops + 1] = function() sometimes(true) end
    jit.off(storm)
    check.reset_compiler()
    assert(ljprof.jit.start())
    assert(ljprof.start({mode = 'D'}))
    jit.attach(count, 'trace')
    storm()
    jit.attach(count)
    for _ = 1, 1000 do sometimes(false) end
    local estimate = 0
    for _, site in ipairs(ljprof.jit.report().sites) do
        estimate = estimate + site.aborts
        assert(not (site.file:find('^cause') and site.line == 3))
    end
    check.near(estimate / aborts, 0.95, 0.1)
end)

check.test('the whole VM: time in trace exits', function()
    check.reset_compiler()
    local report = causes.report_on('return function() local x = 0 for i = 1, 1e5 do '
        .. 'if i % 2 == 0 then x = x + 1 end end end', {'hotexit=1000'})
    jit.opt.start('hotexit=10')
    check.contains(report.warnings[1], 'goes to trace exits')
end)

check.test('the whole VM: no memory for machine code, until the areas are smaller', function()
    host.survives(function(child, test)
        local profiler = require('ljprof')
        test.reset_compiler()
        assert(profiler.jit.start())
        local limits = require('ffi').new('long[2]')
        local ADDRESS_SPACE = 9
        child.libc.getrlimit(ADDRESS_SPACE, limits)
        local before = limits[0]
        limits[0] = test.read('/proc/self/statm'):match('%d+') * 4096 + 2 ^ 24
        jit.opt.start('sizemcode=65536', 'maxmcode=131072')
        jit.flush()
        child.libc.setrlimit(ADDRESS_SPACE, limits)
        for _ = 1, 200 do end
        jit.opt.start('sizemcode=64')
        jit.on()
        for _ = 1, 200 do end
        limits[0] = before
        child.libc.setrlimit(ADDRESS_SPACE, limits)
        local report = profiler.jit.report()
        test.contains(table.concat(report.warnings), 'machine code cannot be allocated')
        assert(report.traces > 0)
    end)
end)

check.test('ever new sites stay under the cap, and the loss is told', function()
    check.reset_compiler()
    assert(ljprof.jit.start())
    for _, loop in ipairs(failing_loops(3000)) do loop() end
    local report = ljprof.jit.report()
    check.contains(table.concat(report.warnings), 'some reasons are lost')
    assert(#report.sites <= 100)
end)

check.test('the handler is shared with jitdump and the application, in any order', function()
    local aborts, attach = 0, jit.attach
    local function count(event) aborts = aborts + (event == 'abort' and 1 or 0) end
    local starts = {ljprof.jit.start, ljprof.jitdump.start, function() jit.attach(count, 'trace') return true end}
    local stops = {ljprof.jit.stop, ljprof.jitdump.stop, function() jit.attach(count) return true end}
    local dump = ('jit-%d.dump'):format(host.libc.getpid())
    for first = 0, 2 do
        check.reset_compiler()
        for i = 0, 2 do assert(starts[(first + i) % 3 + 1]()) end
        local size = #check.read(dump)
        aborts = 0
        causes.sample(causes.load(CLOSURE))
        assert(ljprof.jit.report().sites[1].aborts == 11 and aborts >= 11 and #check.read(dump) > size)
        for i = 0, 2 do assert(stops[(first + i) % 3 + 1]()) end
        check.equal(jit.attach, attach)
    end
    os.remove(dump)
end)

check.test('a saved jit.attach attaches and detaches, and silences nobody', function()
    local aborts, saved = 0, jit.attach
    local function count(event) aborts = aborts + (event == 'abort' and 1 or 0) end
    local function who_hears()
        local run, file = causes.load(CLOSURE)
        local is_logged = false
        check.reset_compiler()
        aborts = 0
        causes.sample(run)
        for _, site in ipairs(ljprof.jit.report().sites) do
            is_logged = is_logged or site.file == file and site.aborts > 0
        end
        return ('%s %s'):format(is_logged, aborts > 0)
    end
    -- The second is what a host may have put in its place.
    for _, attach in ipairs({saved, function(...) saved(...) end}) do
        rawset(jit, 'attach', attach)
        saved(count, 'trace')
        assert(ljprof.jit.start())
        check.equal(who_hears(), 'true true')
        saved(count)
        check.equal(who_hears(), 'true false')
        jit.attach(count, 'trace')
        check.equal(who_hears(), 'true true')
        jit.attach(count)
        if attach == saved then
            saved(count, 'trace')
            check.equal(who_hears(), 'true true')
            check.contains(select(2, pcall(saved)), 'function expected')
            saved(count)
        end
        assert(ljprof.jit.stop())
        check.equal(who_hears(), 'false false')
        check.equal(jit.attach, attach)
    end
    rawset(jit, 'attach', saved)
end)

check.test('recording changes neither results nor traces', function()
    -- Loops share counters by their addresses, so both runs have the same prototype, and one loop that is hot.
    local run = causes.load('return function() local x = 0 for i = 1, 3e4 do\n'
        .. "if i % 3 == 0 then x = x + #('ab'):gsub('a', '')\n"
        .. 'elseif i % 7 == 0 then x = x + (function() return 1 end)()\n'
        .. 'elseif i % 11 == 0 then x = x % 1000 end end return x end')
    local util = require('jit.util')
    local function outcome()
        check.reset_compiler()
        local parts = {run()}
        jit.off()
        for number = 1, 100 do
            local info = util.traceinfo(number)
            parts[#parts + 1] = info and ('%s %d %d'):format(info.linktype, info.link, info.nins)
        end
        return table.concat(parts, '; ')
    end
    jit.off(outcome)
    outcome()
    local alone = outcome()
    check.contains(alone, 'stitch')
    assert(ljprof.jit.start())
    check.equal(outcome(), alone)
end)

check.test('a forked child starts afresh', function()
    assert(ljprof.jit.start())
    host.in_fork(function()
        check.fails(EINVAL, 'not running', ljprof.jit.report())
        assert(ljprof.jit.start())
        check.reset_compiler()
        causes.load(CLOSURE)()
        check.equal(ljprof.jit.report().sites[1].aborts, 11)
    end)
end)

check.done()
