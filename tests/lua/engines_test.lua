-- The host's own samplers as engines.
local check = require('check')
local ljprof = require('ljprof')
local stacks = require('stacks')

local ENOTSUP = 95

local function hot()
    local x = 0
    for i = 1, 1e5 do x = (x + i) % 1013 end
    return x
end

local function profile(options)
    assert(ljprof.start(options))
    check.burn(0.3, hot)
    assert(ljprof.stop())
    return ljprof.report()
end

for _, engine in ipairs({'async', 'jit.profile'}) do
    check.test('finer profiles take no time from the history on ' .. engine, function()
        assert(ljprof.start({engine = engine}))
        assert(ljprof.history.start({interval = 20}))
        assert(ljprof.stop())
        for _ = 1, 30 do
            check.burn(0.012, hot)
            assert(ljprof.start({interval = 5}))
            assert(ljprof.stop())
            assert(ljprof.report().samples + ljprof.report().overruns <= 1)
        end
        check.burn(0.1, hot)
        assert(ljprof.history.stop())
        local report = ljprof.history.report()
        check.near((report.samples + report.overruns) * 0.02, report.cpu_seconds, 0.08)
    end)
end

check.test('jit.profile gives the same report and names', function()
    local report = profile({engine = 'jit.profile', interval = 1})
    check.equal(report.engine, 'jit.profile')
    check.contains(table.concat(report.warnings), 'discards compiled code')
    check.near(report.samples + report.overruns, 300, 30)
    check.equal(select(2, stacks.folded()), report.samples + report.overruns)
    assert(report.vmstate.TRACE > 0.5 * report.samples)
    assert(select(2, stacks.under(';hot (')) > 50)
    check.equal(profile({}).engine, 'async')
end)

check.test('a VM that cannot be read falls back, and says why', function()
    -- A copy of the host whose unwind index is no longer listed among its segments.
    -- It cannot raise an error, as the compiler does when it gives up.
    local program = check.read(check.host)
    local at = assert(program:find('\80\229\116\100', 1, true))
    check.write('unreadable', program:sub(1, at - 1) .. '\0\0\0\0' .. program:sub(at + 4))
    local source = [[
        jit.off() print('begun') io.stdout:flush() local ljprof = require('ljprof')
        assert(ljprof.start({interval = 1}))
        require('check').burn(0.1)
        assert(ljprof.stop())
        print(ljprof.report().engine, ljprof.report().warnings[1])
        print(ljprof.dump({format = 'folded'}), ljprof.stack(), ljprof.start({engine = 'async'}))
        os.exit(0)]]
    local output, status
    -- Now and then the compiler gives up while Tarantool starts, ahead of any script.
    for _ = 1, 10 do
        output, status = check.run(source, 'chmod +x unreadable; ./unreadable')
        if output:find('^begun') then
            break
        end
    end
    check.contains(output, 'jit.profile\tfell back to engine jit.profile: cannot read this VM: its interpreter has no')
    check.contains(output, 'check.burn (')
    check.contains(output, '#0 [lua] in main chunk child.lua:6')
    check.contains(output, 'nil\tcannot read this VM')
    check.equal(status, 0)
end)

if rawget(_G, 'misc') and misc.sysprof then
    check.test("sysprof gives the host's own file", function()
        local report = profile({engine = 'sysprof', mode = 'L', path = 'own.bin'})
        check.equal(report.engine, 'sysprof')
        check.equal(report.samples, misc.sysprof.report().samples)
        check.equal(select(2, stacks.folded()), report.samples)
        assert(select(2, stacks.under('engines_test.lua:8')) > 50)
        check.equal(ljprof.dump({format = 'sysprof'}), check.read('own.bin'))
        -- Ours has only the names that its samples use.
        check.contains(check.read('own.bin'), 'luaL_openlibs')
        report = profile({engine = 'sysprof', mode = 'D'})
        check.equal(stacks.under('[TRACE]'), report.vmstate.TRACE)
    end)
else
    check.test('sysprof is a clear error where the host has none', function()
        require('ljprof.sysprof').install()
        check.fails(ENOTSUP, 'needs misc.sysprof', ljprof.start({engine = 'sysprof'}))
        check.equal(profile({}).engine, 'async')
    end)
end

check.done()
