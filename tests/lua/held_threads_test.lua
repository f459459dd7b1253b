-- A thread of ours that is held up, as by a debugger, keeps what it is using, for however long.
local check = require('check')

local PRELUDE = [[
    local check, ffi, ljprof = require('check'), require('ffi'), require('ljprof')
    ffi.cdef('void holding_set(const char *); int usleep(unsigned);')
    local parked = coroutine.wrap(function() ljprof.with_labels({route = 'r'}, coroutine.yield) end)
    parked()
    local function has_thread(name)
        local pipe = io.popen('cat /proc/$PPID/task/*/comm 2>/dev/null')
        local names = pipe:read('*a')
        pipe:close()
        return names:find(name, 1, true) ~= nil
    end
]]

local function run(thread, source)
    local output, status = check.run(("local THREAD = '%s' %s %s os.exit(0)"):format(thread, PRELUDE, source),
        ('LD_PRELOAD=%s/lib/holding.so %s'):format(os.getenv('LJPROF_BUILD'), check.host))
    check.equal(output, '')
    check.equal(status, 0)
end

for _, thread in ipairs({'ljprof-parked', 'ljprof-waits'}) do
    check.test(thread .. ' is not stopped under its feet, and stops when it is let go', function()
        run(thread, [[
            assert(ljprof.requests.start({interval = 1}))
            ffi.C.holding_set(THREAD)
            assert(ljprof.requests.stop())
            check.fails(11, 'held up', ljprof.requests.start({interval = 1}))
            ffi.C.holding_set(nil)
            while has_thread('ljprof-') do ffi.C.usleep(1e4) end
            assert(ljprof.requests.start({interval = 1}))
            assert(ljprof.requests.stop())]])
    end)

    check.test('a start that ' .. thread .. ' holds up leaves the history running', function()
        run(thread, [[
            assert(ljprof.history.start({clock = 'request', interval = 5}))
            ffi.C.holding_set(THREAD)
            check.fails(11, 'held up', ljprof.start({clock = 'request', interval = 1}))
            ffi.C.holding_set(nil)
            local function nap() ffi.C.usleep(1e5) end
            repeat
                ljprof.with_labels({route = 'after'}, nap)
                assert(ljprof.history.report().running)
            until ljprof.history.dump({format = 'folded', label = 'route:after'}):find('[blocked]', 1, true)
            assert(has_thread(THREAD))]])
    end)
end

check.done()
