-- The history in a directory.
local check = require('check')
local host = require('host')
local ljprof = require('ljprof')
local segments = require('segments')

local ENOENT, EINVAL, MINUTE, HOUR = 2, 22, 60, 3600

local SCRATCH = host.shell('rm -rf runs && mkdir runs && realpath runs'):match('[^\n]+')

local function count_of(text, name)
    local sum = 0
    for stack, count in text:gmatch('([^\n]+) (%d+)\n') do
        sum = sum + (stack:find(name or '', 1, true) and count or 0)
    end
    return sum
end

local function folded(options)
    options = options or {}
    options.format = 'folded'
    return assert(ljprof.history.dump(options))
end

local function warnings_of(options)
    options.format = 'data'
    return assert(ljprof.history.dump(options)):match('"warnings":(%b[])')
end

local function early() check.burn(0.05) end
local function late() check.burn(0.05) end

local function await(is_ready)
    for _ = 1, 3000 do
        if is_ready() then return end
        host.libc.poll(nil, 0, 20)
    end
    error('waited in vain')
end

-- Runs a history that leaves one segment. Returns its count.
local function run_history(work, options)
    local before = #segments.list('history')
    options = options or {}
    options.dir, options.interval = 'history', 1
    assert(ljprof.history.start(options))
    ljprof.with_labels({route = 'a'}, work)
    assert(ljprof.history.stop())
    await(function() return #segments.list('history') > before end)
    local report = ljprof.history.report()
    return report.samples + report.overruns
end

-- Each has a directory of its own, since the history of the one before may still be writing its last segment.
local function test(name, body)
    check.test(name, function()
        assert(host.libc.chdir(host.shell('mktemp -d ' .. SCRATCH .. '/XXXXXX'):match('[^\n]+')) == 0)
        body()
    end)
end

test('earlier runs, the disk and the memory give each sample once', function()
    local first = run_history(function() await(function() early() return ljprof.history.memory()[1] end) end)
    local between = check.now()
    assert(ljprof.history.start({dir = 'history', interval = 1}))
    await(function() late() return #segments.list('history') > 1 end)
    late()
    assert(ljprof.history.stop())
    local report = ljprof.history.report()
    local total = first + report.samples + report.overruns
    check.equal(count_of(folded()), total)
    check.equal(count_of(folded({to = between})), first)
    check.equal(count_of(folded({from = between}), 'early'), 0)
    local convert = require('ljprof.command').convert
    await(function() return count_of((convert({format = 'folded'}, {'history'}))) == total end)
    for step = 1, 20 do
        local cut = between - 0.1 + step * 0.25
        local before = convert({format = 'folded', to = cut}, {'history'})
        local after = convert({format = 'folded', from = cut}, {'history'})
        check.equal(count_of(before or '') + count_of(after or ''), total)
    end
    check.equal(count_of(folded({label = 'route:a'}), 'early'), count_of(folded(), 'early'))
    check.fails(ENOENT, 'its directory goes from 20', ljprof.history.dump({to = '-1h'}))
    local points = assert(ljprof.history.memory())
    assert(points[1].time < between and points[#points].time > between)
    for i = 2, #points do assert(points[i].time > points[i - 1].time) end
end)

test('old segments are merged and thinned with their totals, and the oldest go', function()
    local count = run_history(early)
    local model = segments.list('history')[1]
    local now = math.floor(check.now() / (2 * HOUR)) * 2 * HOUR
    for _, age in ipairs({8 * 24 * HOUR, 48 * HOUR, 4 * HOUR}) do
        for i = 0, 9 do segments.copy('history', model, now - age + i * 4, 7) end
    end
    check.write('history/notes.txt', 'not ours')
    assert(ljprof.history.start({dir = 'history', interval = 1}))
    local function levels()
        local found = {}
        for _, name in ipairs(segments.list('history')) do found[#found + 1] = name:match('%-7%-%x+%-(%d)%.pb') end
        return table.concat(found, ' ')
    end
    await(function() return levels() == '3 2' end)
    check.equal(count_of(folded({to = now - HOUR})), 20 * count)
    check.equal(count_of(folded({from = now - 49 * HOUR, to = now - 48 * HOUR + MINUTE, label = 'worker:7'})),
        10 * count)

    check.equal(check.read('history/notes.txt'), 'not ours')
end)

test('the directory stays within max_bytes, and keeps the latest', function()
    run_history(early)
    local model, now = segments.list('history')[1], check.now()
    for pid = 1, 40 do segments.copy('history', model, now - 50 + pid, pid) end
    assert(ljprof.history.start({dir = 'history', max_bytes = 65536}))
    await(function() return tonumber(host.shell('du -cB1 history/* | tail -n 1'):match('%d+')) <= 65536 end)
    assert(count_of(folded({label = 'worker:40'})) > 0)
    check.equal(count_of(folded({label = 'worker:1'})), 0)
end)

test('a torn file, a lost directory and a full disk each cost a warning and their own segment', function()
    run_history(early)
    local torn = 'history/' .. segments.list('history')[1]
    local whole, kept = check.read(torn), run_history(late)
    for _, damaged in ipairs({whole:sub(1, -40), whole:sub(1, 30), ''}) do
        check.write(torn, damaged)
        check.equal(count_of(folded()), kept)
        check.contains(warnings_of({}), 'a segment is left out')
    end
    local function warnings_after(trouble)
        assert(ljprof.history.start({dir = 'history', interval = 1}))
        late()
        trouble()
        assert(ljprof.history.stop())
        await(function() return table.concat(ljprof.history.report().warnings):find("the history") end)
        assert(count_of(folded(), 'late') > 0)
        return table.concat(ljprof.history.report().warnings)
    end
    check.contains(warnings_after(function() host.shell('rm -r history') end), 'was lost, and has been made again')
    await(function() return #segments.list('history') == 1 end)
    local FILE_SIZE, limits = 1, require('ffi').new('long[2]')
    host.libc.getrlimit(FILE_SIZE, limits)
    local warnings = warnings_after(function()
        host.libc.setrlimit(FILE_SIZE, require('ffi').new('long[2]', 100, limits[1]))
    end)
    host.libc.setrlimit(FILE_SIZE, limits)
    check.contains(warnings, 'could not be written: File too large')
    check.equal(select(2, host.shell('ls history'):gsub('\n', '')), 1)
end)

test('a history of another clock is left out with a warning, and can be read alone', function()
    local count = run_history(early, {clock = 'wall'})
    local between = check.now()
    check.equal(run_history(late), count_of(folded()))
    check.contains(warnings_of({}), "has the clock 'wall'")
    check.equal(count_of(folded({to = between})), count)
end)

test('bad options name their cause', function()
    check.write('plain', '')
    check.fails(ENOENT, "option 'dir': no/such/place", ljprof.history.start({dir = 'no/such/place'}))
    check.fails(20, 'Not a directory', ljprof.history.start({dir = 'plain'}))
    check.fails(EINVAL, "'max_bytes' needs option 'dir'", ljprof.history.start({max_bytes = 1e6}))
    check.fails(EINVAL, "'max_bytes' is 5", ljprof.history.start({dir = 'history', max_bytes = 5}))
end)

check.done()
