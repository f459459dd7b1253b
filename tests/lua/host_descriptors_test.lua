-- The host closes descriptors, ours among them, and uses their numbers again.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')

local EBADF, EADDRINUSE = 9, 98
local CREATE_ANEW = 0x242 -- O_RDWR | O_CREAT | O_TRUNC

local function find(part)
    local target = ffi.new('char[4096]')
    for number = 0, 255 do
        local length = host.libc.readlink('/proc/self/fd/' .. number, target, ffi.sizeof(target))
        if length > 0 and ffi.string(target, length):find(part, 1, true) then
            return number
        end
    end
end

-- Puts a file of the host's under the number. Returns a function that checks that it has been left alone.
local function take_over(number)
    local name = 'taken' .. number
    local file = host.libc.open(name, CREATE_ANEW, ffi.new('int', 420))
    check.equal(host.libc.dup2(file, number), number)
    host.libc.close(file)
    return function()
        check.equal(tonumber(host.libc.write(number, 'mine', 4)), 4)
        check.equal(host.libc.close(number), 0)
        check.equal(check.read(name), 'mine')
    end
end

local function wait_for(condition)
    for _ = 1, 500 do
        if condition() then
            return
        end
        host.libc.poll(nil, 0, 10)
    end
    error('it never happened', 2)
end

check.test('closed standard streams stay closed', function()
    host.in_fork(function()
        for number = 0, 2 do host.libc.close(number) end
        assert(ljprof.start({interval = 0.1, clock = 'wall', path = 'out.bin'}))
        assert(ljprof.serve({port = 0}))
        host.gain_samples()
        assert(ljprof.stop())
        assert(ljprof.jitdump.start())
        assert(find('jit-') > 2)
        assert(ljprof.start({path = 'out.bin'}))
        assert(find('out.bin') > 2)
        os.remove(('jit-%d.dump'):format(host.libc.getpid()))
    end)
end)

check.test('a number that the host has closed is not given to another file of ours', function()
    assert(ljprof.jitdump.start())
    local number = find('jit-')
    host.libc.close(number)
    assert(ljprof.start({path = 'out.bin'}))
    assert(find('out.bin') > number)
    assert(ljprof.jitdump.stop())
    assert(ljprof.stop())
end)

check.test('the wall clock opens its files again', function()
    assert(ljprof.start({interval = 1, clock = 'wall'}))
    local call, schedule = take_over(find('/syscall')), take_over(find('/schedstat'))
    wait_for(function() return find('/syscall') and find('/schedstat') end)
    wait_for(function() return ljprof.dump({format = 'folded'}):find('[blocked]', 1, true) end)
    assert(ljprof.stop())
    call()
    schedule()
end)

check.test('the task clock is opened again', function()
    assert(ljprof.start(host.TOP_RATE))
    if table.concat(ljprof.report().warnings):find('perf_event_open') then
        return print('SKIPPED the task clock: there is none here')
    end
    wait_for(function() return find('perf_event') end)
    local left_alone = take_over(find('perf_event'))
    wait_for(function() return find('perf_event') end)
    assert(ljprof.stop())
    left_alone()
end)

check.test('jitdump goes on in its own file, or says why not', function()
    local path = ('jit-%d.dump'):format(host.libc.getpid())
    local function compile()
        check.reset_compiler()
        for _ = 1, 1000 do end
    end
    assert(ljprof.jitdump.start())
    local left_alone = take_over(find(path))
    local size = #check.read(path)
    compile()
    assert(#check.read(path) > size)
    left_alone()
    jit.off()
    left_alone = take_over(find(path))
    os.remove(path)
    compile()
    check.fails(EBADF, 'the host has closed', ljprof.jitdump.stop())
    left_alone()
end)

if (rawget(_G, 'misc') or {}).sysprof then
    check.test("engine 'sysprof' does not take the host's file for its samples", function()
        assert(ljprof.start({engine = 'sysprof', interval = 1000}))
        local left_alone = take_over(find('memfd:ljprof-sysprof'))
        check.fails(EBADF, 'the host has closed', ljprof.stop())
        left_alone()
    end)
end

check.test('the descriptor that wakes the VM is replaced', function()
    local vm_calls = require('ljprof.core').vm_calls
    local number = vm_calls()
    local left_alone = take_over(number)
    assert(vm_calls() > 2 and vm_calls() ~= number)
    left_alone()
end)

check.test("a directory that takes the number of the group's loses no file", function()
    host.shell('rm -rf members other && mkdir other')
    local bystander = ('other/%d.sock'):format(host.libc.getpid())
    check.write(bystander, 'mine')
    local server = assert(ljprof.serve({port = 0, group = 'members'}))
    local number, other = find('/members'), host.libc.open('other', 0)
    check.equal(host.libc.dup2(other, number), number)
    assert(server:close())
    check.equal(check.read(bystander), 'mine')
    check.equal(host.libc.close(number), 0)
    host.libc.close(other)
end)

check.test('a child waits for the address that its parent is about to give up', function()
    for _, options in ipairs({{port = 0}, {socket = 'server.sock'}}) do
        local server = assert(ljprof.serve(options))
        options.port = options.port and server.port
        host.in_fork(function() check.fails(EADDRINUSE, 'in use', ljprof.serve(options)) end)
        local child = host.libc.fork()
        if child == 0 then
            host.libc.exit(ljprof.serve(options) and 0 or 1)
        end
        host.libc.poll(nil, 0, 30)
        assert(server:close())
        local status = ffi.new('int[1]', -1)
        check.equal(host.libc.waitpid(child, status, 0), child)
        check.equal(status[0], 0)
    end
end)

check.done()
