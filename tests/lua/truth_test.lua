-- Shares and totals, held against the thread's own CPU clock.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')
local stacks = require('stacks')

local SIGPROF = 27

ffi.cdef('int truth_open(const char *, int) asm("open"); long truth_read(int, void *, size_t) asm("read");')

local function checksum(n)
    local x = 0
    for i = 1, n do x = (x + i * 7) % 1013 end
    return x
end

-- Runs two phases in turn. Returns the first one's share of the CPU time, in percent.
local function alternate(options, seconds, first, second)
    local spent = 0
    local function round()
        local started = check.running_seconds()
        first()
        spent = spent + check.running_seconds() - started
        second()
    end
    jit.off(round)
    assert(ljprof.start(options))
    local began = check.running_seconds()
    check.burn(seconds, round)
    local total = check.running_seconds() - began
    assert(ljprof.stop())
    return 100 * spent / total
end

-- Five standard deviations of a share, in points, for the samples at hand.
local function noise(share)
    return 5 * math.sqrt(share * (100 - share) / ljprof.report().samples)
end

check.test('two callers of one compiled loop, 1:6', function()
    local function small() checksum(3e5) end
    local function large() checksum(18e5) end
    local truth = alternate({interval = 0.2}, 1, small, large)
    check.near(select(2, stacks.under(';small (')), truth, noise(truth))
    check.near(select(2, stacks.under(';large (')), 100 - truth, noise(truth) + 1)
    assert(select(2, stacks.under(';checksum (')) > 98)
end)

check.test('two guarded functions inlined in one trace, 25:75', function()
    -- Each step waits for the one before, so time follows the count of steps.
    local step = 'x = math.sqrt(x + 2) if x > 9 then return 0 end '
    local source = 'local math = math\nlocal function light(x) %s return x end\n'
        .. 'local function heavy(x) %s return x end\n'
        .. 'local x = 1 for _ = 1, 1e5 do x = light(x) x = heavy(x) end return x'
    local loop = loadstring(source:format(step:rep(8), step:rep(24)), '=inlined')
    jit.flush()
    assert(ljprof.start({interval = 0.2}))
    check.burn(1, loop)
    assert(ljprof.stop())
    local light, heavy = stacks.under('(inlined:2);[compiled]'), stacks.under('(inlined:3);[compiled]')
    print(('inlined 25:75 reads %.1f:%.1f'):format(100 * light / (light + heavy), 100 * heavy / (light + heavy)))
    check.near(100 * light / (light + heavy), 25, math.max(3, noise(25)))
    assert(light + heavy > 0.9 * select(2, stacks.folded()))
end)

for _, interval in ipairs({0.2, 5}) do
    check.test('system calls keep their share at ' .. interval .. ' ms', function()
        local size = 256 * 1024
        local random, buffer = ffi.C.truth_open('/dev/urandom', 0), ffi.new('char[?]', size)
        local function reading() ffi.C.truth_read(random, buffer, size) end
        local truth = alternate({interval = interval}, 3, reading, function() checksum(math.random(2e5)) end)
        check.near(select(2, stacks.under(';reading (')), truth, math.max(5, noise(truth)))
    end)
end

for rate, seconds in pairs({[1] = 1.5, [99] = 1, [1000] = 1, [10000] = 1}) do
    check.test('a known CPU time at ' .. rate .. ' Hz', function()
        assert(ljprof.start({interval = 1000 / rate}))
        local started, delay_before = check.cpu_seconds(), check.delay_seconds()
        check.burn(seconds)
        -- A thread that shares its CPU can miss many kernel ticks in a row. The next one makes up for them.
        local seen = ljprof.report().samples
        repeat check.burn(0.002) until ljprof.report().samples > seen or check.cpu_seconds() > started + 5
        local spent = check.cpu_seconds() - started
        assert(ljprof.stop())
        local report = ljprof.report()
        check.near(select(2, stacks.folded()) / rate, spent, 0.05 * spent)
        -- The rate is real, or else the report says that it is not.
        local warnings = table.concat(report.warnings)
        if report.overruns >= 0.5 * report.samples then
            local shared_its_cpu = check.delay_seconds() - delay_before > 0.1 * spent
            assert(warnings:find('overruns') or (shared_its_cpu and warnings:find('came late')),
                ('%d samples, %d overruns; %s'):format(report.samples, report.overruns, warnings))
        elseif report.overruns < 0.1 * report.samples then
            check.lacks(warnings, 'came late')
        end
    end)
end

check.test('the report says when samples do not come, or come late', function()
    assert(ljprof.start({interval = 10}))
    host.acts.acts_block(SIGPROF, 1)
    check.burn(0.5)
    local while_blocked = ljprof.report()
    host.acts.acts_block(SIGPROF, 0)
    host.gain_samples()
    assert(ljprof.stop())
    check.contains(table.concat(while_blocked.warnings), 'took no sample')
    local report = ljprof.report()
    check.contains(table.concat(report.warnings), 'samples came late')
    assert(report.overruns >= 48)
end)

check.test("other threads' CPU is in the report, not in the profile", function()
    assert(ljprof.start({interval = 1}))
    check.burn(0.1)
    stacks.c.steer_burn_thread(0.4)
    assert(ljprof.stop())
    local report = ljprof.report()
    check.near(select(2, stacks.folded()), 100, 25)
    assert(report.other_threads_cpu_seconds >= 0.39)
    check.contains(table.concat(report.warnings), 'other threads used more CPU')
end)

local function thread_named(report, name)
    for _, thread in ipairs(report.threads) do
        if thread.name == name then return thread end
    end
end

check.test('the report has the CPU time of each thread, also of one that has ended, the busiest first', function()
    assert(ljprof.start({interval = 1}))
    check.burn(0.1)
    stacks.c.steer_burn_thread(1)
    assert(ljprof.stop())
    local report = ljprof.report()
    check.equal(report.threads[1].name, 'burner')
    check.near(report.threads[1].cpu_seconds, 0.85, 0.16)
    check.equal(report.threads[2].tid, report.pid)
    check.near(report.threads[2].cpu_seconds, report.cpu_seconds, 0.001)
    assert(ljprof.start({interval = 1}))
    check.equal(thread_named(ljprof.report(), 'burner'), nil)
end)

check.test("a span of the history has the threads' CPU time of that span", function()
    local function used(options)
        options.format = 'data'
        return tonumber(ljprof.history.dump(options):match('"burner","tid":%d+,"cpu_seconds":([%d.]+)')) or 0
    end
    assert(ljprof.history.start({interval = 1}))
    stacks.c.steer_burn_thread(1)
    check.burn(0.4)
    local between = check.now()
    check.burn(0.6)
    check.near(used({to = between}), 0.85, 0.16)
    check.equal(used({from = between}), 0)
end)

check.test('an idle process gives an empty profile', function()
    assert(ljprof.start({interval = 50}))
    os.execute('sleep 0.2')
    assert(ljprof.stop())
    check.equal(ljprof.report().samples, 0)
    check.equal(#ljprof.report().warnings, 0)
    check.equal(ljprof.dump():sub(1, 2), '\31\139')
end)

-- A sanitizer would keep freed memory resident.
local WITHOUT_QUARANTINE = os.getenv('ASAN_OPTIONS') and 'ASAN_OPTIONS="$ASAN_OPTIONS:quarantine_size_mb=0"' or ''

check.test('ever-new stacks level off at the cap, and the loss is counted', function()
    local output, status = check.run([[
        local ljprof, stacks, steer = require('ljprof'), require('stacks'), require('steer')
        local function left(f, depth) f(depth) end
        local function right(f, depth) f(depth) end
        local function descend(depth)
            if depth == 0 then steer.now() else (math.random(2) == 1 and left or right)(descend, depth - 1) end
        end
        local function resident_kib_after(samples)
            for i = 1, samples do
                descend(40)
                if i % 200 == 0 then ljprof.report() end
            end
            collectgarbage()
            local status = io.open('/proc/self/status'):read('*a')
            return tonumber(status:match('RssAnon:%s*(%d+)'))
        end
        jit.off()
        assert(ljprof.start({interval = 3600000}))
        resident_kib_after(5000)
        assert(ljprof.dump())
        local early = resident_kib_after(5000)
        assert(resident_kib_after(30000) < early + 2048, 'memory grows')
        local report = ljprof.report()
        assert(report.samples == 40000 and report.dropped > 30000 and report.dropped < 40000)
        assert(stacks.under('[dropped]') == report.dropped and select(2, stacks.folded()) == 40000)
        print(report.warnings[1])
        os.exit(0)]], WITHOUT_QUARANTINE .. ' LJPROF_MEMORY_MB=1 ' .. check.host)
    check.contains(output, 'found no room')
    check.equal(status, 0)
end)

check.done()
