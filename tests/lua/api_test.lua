-- start, stop, report and dump.
local check = require('check')
local ljprof = require('ljprof')
local stacks = require('stacks')
local util = require('jit.util')

local ENOENT, EINVAL = 2, 22

local function fib(n)
    if n < 2 then return n end
    return fib(n - 1) + fib(n - 2)
end

local function profile(options, body)
    assert(ljprof.start(options))
    body()
    assert(ljprof.stop())
    return assert(ljprof.report())
end

local function interpreted_fib()
    jit.off()
    jit.flush()
    fib(32)
end

check.test('before the first profile', function()
    check.equal(ljprof.report().samples, 0)
    check.equal(ljprof.report().running, false)
    check.fails(ENOENT, 'no profile yet', ljprof.dump())
    check.fails(EINVAL, 'profiler is not running', ljprof.stop())
end)

check.test('interpreted code counts as LFUNC', function()
    local report = profile({interval = 11}, interpreted_fib)
    check.equal(report.engine, 'async')
    assert(report.samples > 0 and report.vmstate.LFUNC > 0)
    check.equal(report.vmstate.TRACE, 0)
end)

check.test('an interval longer than the work takes no sample', function()
    check.equal(profile({interval = 1000}, interpreted_fib).samples, 0)
    check.equal(ljprof.dump({format = 'folded'}), '')
end)

check.test('compiled code counts as TRACE, and no trace is discarded', function()
    local function spin()
        local x = 0
        for i = 1, 1e6 do x = (x + i) % 1013 end
        return x
    end
    jit.flush()
    spin()
    local code, address = util.tracemc(1)
    assert(code)
    local report = profile({interval = 1}, function() check.burn(0.2, spin) end)
    assert(report.vmstate.TRACE > 0.9 * report.samples)
    check.equal(select(2, util.tracemc(1)), address)
end)

check.test('the report has every field, and its counters add up', function()
    assert(ljprof.start({mode = 'c', interval = 0.5}))
    check.burn(0.1, function() return {tostring(math.random())} end)
    local running = ljprof.report()
    assert(running.running and running.samples > 0)
    assert(#ljprof.dump({format = 'folded'}) > 0)
    assert(ljprof.stop())
    local report, states, sum = ljprof.report(), 0, 0
    for _, count in pairs(report.vmstate) do
        states, sum = states + 1, sum + count
    end
    check.equal(states, 10)
    check.equal(sum, report.samples)
    check.equal(select(2, stacks.folded()), report.samples + report.overruns)
    check.equal(table.concat({report.origin, report.mode, report.interval, report.clock}, ' '), 'lua C 0.5 cpu')
    assert(report.started:match('^%d%d%d%d%-%d%d%-%d%dT%d%d:%d%d:%d%dZ$'))
    assert(report.cpu_seconds >= 0.1 and report.duration >= 0.1 and report.pid > 0 and #report.hostname > 0)
    check.equal(report.dropped + report.outside_vm, 0)
end)

check.test('mode L keeps the innermost frame, and mode D the state', function()
    check.equal(stacks.only(stacks.c.steer, 'L'), 'ffi.__call')
    check.equal(stacks.only(stacks.c.steer, 'D'), '[CFUNC]')
    profile({mode = 'L', interval = 1}, interpreted_fib)
    assert(select(2, stacks.under('fib (')) > 90)
    check.equal(stacks.under(';'), 0)
end)

check.test('seconds ends a profile by itself', function()
    assert(ljprof.start({seconds = 0.05, interval = 1}))
    while ljprof.report().running do check.burn(0.01) end
    assert(ljprof.report().duration >= 0.05)
    check.fails(EINVAL, 'profiler is not running', ljprof.stop())
end)

check.test('earlier profiles stay, by id', function()
    stacks.only(stacks.c.steer)
    local id = ljprof.report().id
    check.equal(profile({interval = 1000}, function() end).id, id + 1)
    check.equal(ljprof.report({id = id}).samples, 1)
    check.contains(ljprof.dump({id = id, format = 'folded'}), ';steer;')
    check.fails(ENOENT, 'id 9999', ljprof.report({id = 9999}))
end)

check.test('an interval and a duration may have units', function()
    assert(ljprof.start({interval = '2.5ms', seconds = '1m'}))
    assert(ljprof.stop())
    check.equal(ljprof.report().interval, 2.5)
end)

check.test('bad options name the option, the value and what is allowed', function()
    for message, options in pairs({
        ["'mode' is 'X', but must be one of D, L, C"] = {mode = 'X'},
        ["'interval' is 0.05, but must be a number from 0.1 to 3600000"] = {interval = 0.05},
        ["'interval' is '10'"] = {interval = '10'},
        ["'interval' is '2h', but must be a number from 0.1 to 3600000"] = {interval = '2h'},
        ["'interval' is inf"] = {interval = math.huge},
        ["'seconds' is -1"] = {seconds = -1},
        ["'engine' is 'perf', but must be one of async, jit.profile, sysprof"] = {engine = 'perf'},
        ["'clock' is 'sundial'"] = {clock = 'sundial'},
        ["'path' is 7"] = {path = 7},
        ["'path' holds a function"] = {path = print},
        ["'path' is 'a b', but must be a string that is not empty and has no NUL"] = {path = 'a\0b'},
        ["unknown option 'intervall'; the options are mode, interval"] = {intervall = 1},
        ['names and values'] = {'C'},
        ['must be a table, not a string'] = 'C',
    }) do
        check.fails(EINVAL, message, ljprof.start(options))
        check.equal(ljprof.report().running, false)
    end
end)

check.test('a refusal leaves the running profile and files as they are', function()
    check.write('kept.bin', 'precious')
    assert(ljprof.start({interval = 3600000}))
    stacks.c.steer()
    check.fails(EINVAL, 'running already', ljprof.start({path = 'kept.bin'}))
    check.fails(EINVAL, "'mode'", ljprof.start({path = 'kept.bin', mode = 7}))
    check.fails(EINVAL, 'pprof', ljprof.dump({path = 'kept.bin', format = 'gif'}))
    check.fails(EINVAL, '.folded', ljprof.dump({path = 'kept.gif'}))
    check.fails(ENOENT, 'nowhere/out.folded: No such file', ljprof.dump({path = 'nowhere/out.folded'}))
    check.equal(check.read('kept.bin'), 'precious')
    check.equal(ljprof.report().running, true)
    check.equal(ljprof.report().samples, 1)
end)

check.test('dump picks the format by the extension', function()
    stacks.only(stacks.c.steer)
    for path, format in pairs({['o.pb.gz'] = 'pprof', ['o.bin'] = 'sysprof', ['o.txt'] = 'folded'}) do
        check.equal(ljprof.dump({path = path}), true)
        check.equal(check.read(path), ljprof.dump({format = format}))
    end
    check.equal(ljprof.dump(), check.read('o.pb.gz'))
end)

check.test('a server outlives its handle', function()
    local url = assert(ljprof.serve({port = 0})).url
    collectgarbage()
    local server = assert(ljprof.server())
    check.equal(server.url, url)
    check.equal(url, 'http://127.0.0.1:' .. server.port)
    check.equal(server:close(), true)
    check.equal(ljprof.server(), nil)
    local later = assert(ljprof.serve({port = 0}))
    check.fails(EINVAL, 'closed already', server:close())
    check.equal(later:close(), true)
end)

check.done()
