-- The drop-in for misc.sysprof.
local check = require('check')
local sysprof = require('ljprof.sysprof')

local ENOENT, EINVAL, ENOSPC = 2, 22, 28

-- The names in the symbol table that starts the file; raises unless it is valid.
local function symbol_table(bytes)
    check.equal(bytes:sub(1, 7), 'ljs\3\0\0\0')
    local at, names = 8, {}
    local function number()
        local value, scale = 0, 1
        repeat
            local byte = bytes:byte(at)
            value, scale, at = value + byte % 128 * scale, scale * 128, at + 1
        until byte < 128
        return value
    end
    while bytes:byte(at) ~= 0x80 do
        local kind = number()
        assert(kind <= 1 and number() > 0)
        local size = number()
        names[#names + 1], at = bytes:sub(at, at + size - 1), at + size
        if kind == 0 then number() end
    end
    check.equal(bytes:sub(at + 1, at + 7), 'ljp\2\0\0\0')
    check.equal(bytes:byte(-1), 0x80)
    return table.concat(names, '\n')
end

check.test('the default is mode D at 10 ms, which opens no file', function()
    os.remove('sysprof.bin')
    check.equal(sysprof.available, true)
    check.equal(sysprof.start(), true)
    check.burn(0.05)
    check.equal(sysprof.stop(), true)
    local report = sysprof.report()
    check.equal(report.mode .. report.interval, 'D10')
    assert(report.samples > 0 and report.vmstate.TRACE > 0)
    check.equal(check.read('sysprof.bin'), nil)
    check.equal(sysprof.start({mode = 'D', path = 'no/such/directory', unknown = 1}), true)
end)

for mode, path in pairs({L = 'leaf.bin', C = false}) do
    check.test('mode ' .. mode .. ' writes a file that begins with its symbols', function()
        assert(sysprof.start({mode = mode, interval = 1, path = path or nil}))
        check.burn(0.05)
        assert(sysprof.stop())
        check.contains(symbol_table(check.read(path or 'sysprof.bin')), 'check.lua')
    end)
end

check.test('a file with no samples is valid', function()
    assert(sysprof.start({mode = 'C', interval = 1000, path = 'empty.bin'}))
    assert(sysprof.stop())
    check.lacks(symbol_table(check.read('empty.bin')), '.lua')
end)

local function assert_says(expected, result, message, errno)
    check.equal(result, nil)
    check.equal(message, expected)
    check.equal(errno, EINVAL)
end

check.test("misuse is told in Tarantool's words: the mode, then the interval, then the path", function()
    for _, mode in ipairs({'A', 'CC', '', 1, false}) do
        assert_says("profiler misuse: profiler mode must be 'D', 'L' or 'C'",
            sysprof.start({mode = mode, interval = -1, path = 1}))
    end
    for _, interval in ipairs({0.5, 0, -1, 0 / 0}) do
        assert_says('profiler misuse: profiler interval must be greater than 1',
            sysprof.start({mode = 'C', interval = interval, path = 1}))
    end
    for _, path in ipairs({1, {}, false}) do
        assert_says('profiler misuse: profiler path should be a string', sysprof.start({mode = 'L', path = path}))
    end
    assert_says('profiler is not running', sysprof.stop())
    check.contains(select(2, pcall(sysprof.start, 'C')), "bad argument #1 to 'start' (table expected, got string)")
end)

check.test('an interval that is no number is ignored, and so is any path in mode D', function()
    check.equal(sysprof.start({interval = '1', path = 7}), true)
    check.equal(sysprof.report().interval, 10)
end)

check.test('a second start leaves the profile and the file alone', function()
    check.write('other.bin', 'precious')
    assert(sysprof.start({mode = 'C', path = 'first.bin'}))
    assert_says('profiler is running already', sysprof.start({mode = 'C', path = 'other.bin'}))
    check.fails(EINVAL, 'profiler is running already', sysprof.start({mode = 'C', path = 'first.bin'}))
    check.equal(sysprof.stop(), true)
    check.equal(check.read('other.bin'), 'precious')
    symbol_table(check.read('first.bin'))
end)

check.test('a path that cannot be opened or written', function()
    check.fails(ENOENT, 'no/such.bin: No such file or directory', sysprof.start({mode = 'C', path = 'no/such.bin'}))
    check.fails(ENOSPC, '/dev/full: No space left on device', sysprof.start({mode = 'C', path = '/dev/full'}))
    check.equal(sysprof.start(), true)
end)

check.test("install keeps the host's own", function()
    local own = rawget(_G, 'misc') and misc.sysprof
    sysprof.install()
    check.equal(misc.sysprof, own or sysprof)
end)

check.done()
