-- Snapshots of the heap at many instructions of the collector and of a table's growth. Runs under the stepper.
local check = require('check')
local ffi = require('ffi')
local leaks = require('leaks')
local ljprof = require('ljprof')
local stepped = require('stepped')

ffi.cdef('void asker_begin(const char *socket, const char *route, const char *path, long every);')
local asker = ffi.load(os.getenv('LJPROF_BUILD') .. '/lib/asker.so')
local PLACES = tonumber(os.getenv('LJPROF_SNAPSHOTS')) or 100

leaks.KINDS[2].grow(100)
assert(ljprof.serve({socket = 'server.sock'}))

-- The program's result must be the same, and so must the part of the heap that it leaves alone.
local function check_snapshots(prepare, program)
    asker.asker_begin('server.sock', '', 'answers', 2 ^ 40)
    prepare()
    local steps, expected = stepped.run(program, 'everywhere')
    asker.asker_begin('server.sock', '/profile/heap?view=retained&format=folded', 'answers',
        math.max(steps / PLACES, 1))
    prepare()
    check.equal(select(2, stepped.run(program, 'everywhere')), expected)
    local count, bystander = 0, nil
    local answers = (check.read('answers') .. 'HTTP/1.'):gsub('HTTP/1%.', '\0')
    for status, body in answers:gmatch('%d (%d+) [^%z]-\r\n\r\n([^%z]*)') do
        check.equal(status, '200')
        local held = assert(body:match('app.cache;upvalue sessions;%[%*%];payload (%d+)'))
        count, bystander = count + 1, bystander or held
        check.equal(held, bystander)
        local total = 0
        for bytes in body:gmatch(' (%d+)\n') do total = total + bytes end
        assert(total < 1.5 * collectgarbage('count') * 1024, total)
    end
    print(('%d snapshots in %d instructions'):format(count, steps))
    assert(count >= math.min(PLACES, steps) / 2, count)
end

check.test('a table that grows, shrinks and is rehashed', function()
    jit.off()
    check_snapshots(function() collectgarbage() end, function()
        local growing = {}
        package.loaded.growing = growing
        for i = 1, 9 do growing[i], growing[i + 0.5] = {}, 'text' end
        for i = 1, 9 do growing[i] = nil end
        for i = 1, 9 do growing[-i] = growing end
        return table.maxn(growing)
    end)
end)

check.test('a stack that moves', function()
    jit.off()
    local function descend(depth) return depth > 0 and descend(depth - 1) + #{depth} or 0 end
    check_snapshots(function() collectgarbage() end, function() return coroutine.wrap(descend)(30) end)
end)

-- A whole cycle has too many instructions, so each of its parts is entered at full speed.
local function litter()
    collectgarbage()
    collectgarbage('stop')
    local weak = setmetatable({}, {__mode = 'v'})
    package.loaded.weak = weak
    for i = 1, 2000 do weak[i] = {tostring(i), function() return i end, ffi.gc(ffi.new('int[1]'), type)} end
end

check.test('the collector, from marking to finalizers', function()
    litter()
    local length = 1
    while not collectgarbage('step') do length = length + 1 end
    PLACES = math.ceil(PLACES / 5)
    for _, part in ipairs({0.1, 0.3, 0.6, 0.8, 0.97}) do
        check_snapshots(function()
            litter()
            for _ = 1, part * length do collectgarbage('step') end
        end, function() collectgarbage('step') end)
    end
end)

check.done()
