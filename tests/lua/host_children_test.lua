-- New programs and forked children get nothing of ours.
local check = require('check')
local host = require('host')
local ljprof = require('ljprof')

local EINVAL = 22

local function signal_masks()
    return host.shell('exec ' .. host.PRINT_SIGNAL_MASKS)
end

local function count_lines(text)
    return select(2, text:gsub('\n', ''))
end

check.test('os.execute and io.popen inherit no descriptor and no signal', function()
    local masks, descriptors = signal_masks(), host.shell('ls /proc/self/fd')
    local server = assert(ljprof.serve({port = 0}))
    assert(ljprof.start({interval = 0.1, path = 'out.bin'}))
    for _ = 1, 10 do
        check.burn(0.005)
        local status = os.execute('i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done')
        assert(status == 0 or status == true, status)
        check.equal(signal_masks(), masks)
        check.equal(host.shell('ls /proc/self/fd'), descriptors)
    end
    assert(server:close())
end)

check.test('a program that replaces the host is not killed, and finds what it would without us', function()
    local function replace(child, child_check, is_sampled)
        if is_sampled then
            assert(require('ljprof').serve({port = 0}))
            assert(require('ljprof').start({interval = 0.1, path = 'out.bin'}))
            child_check.burn(0.01)
        end
        child.libc.execl('/bin/sh', 'sh', '-c', [[
            i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done
            ls /proc/self/fd; exec ]] .. child.PRINT_SIGNAL_MASKS, nil)
    end
    local expected = host.run(replace, false)
    check.contains(expected, 'SigBlk')
    for _ = 1, 15 do
        local output, status = host.run(replace, true)
        check.equal(output .. status, expected .. 0)
    end
end)

if os.getenv('ASAN_OPTIONS') then
    print("SKIPPED forks: the sanitizer's allocator may stay locked in the child")
    check.done()
end

check.test('a child forked during downloads holds nothing, says so, and starts afresh', function()
    local before = count_lines(host.descriptors())
    local server = assert(ljprof.serve({port = 0}))
    assert(ljprof.start({interval = 0.1, path = 'out.bin'}))
    local downloads = assert(io.popen(
        ('curl -s -w "%%{stderr}%%{http_code}" --rate 50/s "%s/profile/download#[1-100]" 2>&1 >/dev/null')
        :format(server.url)))
    for round = 1, 30 do
        check.burn(0.01)
        host.in_fork(function()
            local descriptors = host.descriptors()
            check.lacks(descriptors, 'out.bin')
            check.lacks(descriptors, 'perf_event')
            assert(count_lines(descriptors) <= before, descriptors)
            check.contains(select(2, ljprof.server()), 'parent of a fork')
            check.fails(EINVAL, 'parent of a fork', ljprof.stop())
            assert(ljprof.start(host.TOP_RATE))
            host.gain_samples()
            assert(ljprof.stop())
            if round % 10 == 1 then
                check.contains(ljprof.dump({format = 'folded'}), 'gain_samples')
            end
        end)
    end
    check.equal(downloads:read('*a'), ('200'):rep(100))
    downloads:close()
    host.gain_samples()
    assert(ljprof.stop())
    assert(server:close())
end)

check.test("a forked child's exit leaves the parent's file and socket alone", function()
    local server = assert(ljprof.serve({socket = 'parent.sock'}))
    assert(ljprof.start({interval = 0.1, path = 'out.bin'}))
    host.gain_samples()
    host.in_fork(function() host.libc.exit_orderly(0) end)
    host.gain_samples()
    assert(ljprof.stop())
    local report = ljprof.report()
    check.equal(host.shell('"$LJPROF_BUILD/bin/count_samples" out.bin'),
        ('{"samples": %d, "isComplete": true}\n'):format(report.samples + report.overruns))
    check.contains(host.shell('curl -s --unix-socket parent.sock http://localhost/profile/report'), '"running"')
    assert(server:close())
end)

check.test('a fork with a gigabyte touched finishes at the top rate', function()
    check.equal(host.acts.acts_touch_memory(2 ^ 30), 1)
    assert(ljprof.start(host.TOP_RATE))
    for _ = 1, 3 do
        host.in_fork(function() end)
    end
    host.gain_samples()
end)

check.done()
