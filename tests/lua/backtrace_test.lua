-- ljprof.stack() and ljprof.on_crash().
local check = require('check')
local ljprof = require('ljprof')
local steer = require('steer')

local EINVAL = 22

check.test('stack() gives Lua and C frames with their current lines', function()
    local text, line
    local function inner()
        text, line = ljprof.stack(), debug.getinfo(1, 'l').currentline
    end
    steer.call(inner)
    local file = debug.getinfo(1, 'S').source:sub(2)
    check.equal(text:match('^[^\n]*'), ('#0 [lua] in inner %s:%d'):format(file, line))
    assert(text:find('\n#%d 0x%x+ in steer_call steer%.c:%d+\n#%d %[lua%] in anonymous [^\n]*:' .. line + 2), text)
    check.contains(text, '[lua] in xpcall\n')
    check.lacks(text, 'truncated')
end)

local function crash(call, options)
    return check.run(([[
        local c = require('stacks').c
        assert(require('ljprof').on_crash(%s))
        local function guilty()
            %s
        end
        guilty()
        print('survived')
        os.exit(0)]]):format(options or '', call))
end

local function status_without_ljprof(call)
    return select(2, check.run("local c = require('stacks').c " .. call .. ' os.exit(0)'))
end

for name, call in pairs({
    SIGSEGV = 'c.steer_crash()', SIGBUS = "require('ffi').C.raise(7)", SIGILL = "require('ffi').C.raise(4)",
    SIGFPE = "require('ffi').C.raise(8)", SIGABRT = "require('ffi').C.raise(6)",
}) do
    check.test(name .. ' prints the stack once, and ends the host as before', function()
        local output, status = crash(call)
        check.equal(select(2, output:gsub('ljprof: stack at', '')), 1)
        check.contains(output, 'ljprof: stack at ' .. name .. ':\n#0 0x')
        check.contains(output, name == 'SIGSEGV' and ' in steer_crash steer.c:' or ' in raise')
        check.contains(output, '[lua] in guilty child.lua:4\n')
        check.lacks(output, 'survived')
        check.equal(status, status_without_ljprof(call))
        if check.is_tarantool and name == 'SIGSEGV' then
            check.contains(output, 'Segmentation fault\n  code: ')
        end
    end)
end

for _, name in ipairs({'steer_crash_in_malloc', 'steer_crash_after_corruption'}) do
    check.test(name .. ' still gives addresses and Lua frames', function()
        -- Tarantool's own handler would hang on that heap.
        local output, status = check.run(([[
            local c, ffi = require('stacks').c, require('ffi')
            ffi.cdef('void *signal(int, void *);')
            ffi.C.signal(11, nil)
            assert(require('ljprof').on_crash())
            local function guilty() c.%s() end
            guilty()]]):format(name))
        assert(output:find('^ljprof: stack at SIGSEGV:\n#0 0x%x+ in steer'), output)
        check.contains(output, '[lua] in guilty child.lua:5\n')
        check.equal(status, 128 + 11)
    end)
end

check.test("a signal of the user's choice goes on to the host's handler", function()
    local output, status = crash([[local ffi = require('ffi') ffi.cdef('void *signal(int, void *);')
        ffi.C.signal(12, ffi.cast('void *', 1))
        assert(require('ljprof').on_crash({signals = {'usr2'}}))
        ffi.C.raise(12)]], '{signals = {15}}')
    check.contains(output, 'ljprof: stack at SIGUSR2:\n')
    check.contains(output, '[lua] in guilty child.lua:7\n')
    check.contains(output, 'survived')
    check.equal(status, 0)
end)

check.test('Ctrl-C names a compiled endless loop', function()
    local output = check.run([[
        assert(require('ljprof').on_crash({signals = {'SIGINT'}}))
        local function hung() while true do end end
        os.execute('(sleep 0.3; kill -INT $PPID; while ! grep -qs "main chunk" report; do sleep 0.1; done;'
            .. ' kill -KILL $PPID) >/dev/null 2>&1 &')
        hung()]], 'rm -f report; sh -c \'exec ' .. check.host .. ' "$0" 2>report\'')
    check.lacks(output, 'ljprof')
    check.contains(check.read('report'), '#0 [lua] in [compiled]\n#1 [lua] in hung child.lua:2\n#2 [lua] in main chunk')
end)

check.test('bad signals are refused', function()
    check.fails(EINVAL, '(SIGKILL) must be one of SIGSEGV', ljprof.on_crash({signals = {'SIGKILL'}}))
    check.fails(EINVAL, "'signals' is 'SIGINT', but must be a list", ljprof.on_crash({signals = 'SIGINT'}))
    check.fails(EINVAL, "unknown option 'signal'", ljprof.on_crash({signal = {2}}))
end)

check.done()
