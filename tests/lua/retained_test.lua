-- Who holds the Lua heap, and how much memory of each kind there is.
local leaks = require('leaks')
for _, kind in ipairs(leaks.KINDS) do kind.grow(1000) end

local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')

local MB, EBUSY, EINVAL = 1e6, 16, 22

-- Returns the bytes by path, the largest path, the total, and the text.
local function retained(label)
    local text = assert(ljprof.heap.dump({view = 'retained', format = 'folded', label = label}))
    local bytes, largest, total = setmetatable({}, {__index = function() return 0 end}), '', 0
    for path, count in text:gmatch('([^\n]+) (%d+)\n') do
        bytes[path], total = tonumber(count), total + count
        largest = bytes[path] > bytes[largest] and path or largest
    end
    return bytes, largest, total, text
end

local function heap_size()
    for _ = 1, 3 do collectgarbage() end
    return collectgarbage('count') * 1024
end

local function check_total()
    local size = heap_size()
    check.near(select(3, retained()), size, 0.05 * size)
end

check.test('each kind of leak comes first under its path, though it grew before ljprof was loaded', function()
    local bytes = retained()
    for _, kind in ipairs(leaks.KINDS) do check.near(bytes[kind.path], 1.02 * MB, 0.02 * MB) end
    for _, kind in ipairs(leaks.KINDS) do
        kind.grow(3000)
        check.equal(select(2, retained()), kind.path)
        check_total()
        kind.grow(0)
    end
    check_total()
end)

check.test('every type is counted as the collector counts it', function()
    ffi.cdef('typedef struct { double x[5]; } retained_point;')
    local has_buffers, buffer = pcall(require, 'string.buffer')
    local makers = {
        {'string', function(i) return ('%d.'):format(i):rep(1 + i % 7) end},
        {'table', function(i) return {i, i, x = i} end},
        {'table', function(i) local t = {i} for n = 2, 20 do t[n] = n end return t end},
        {'function', function(i) return function() return i end end},
        {'coroutine', function() return coroutine.create(print) end},
        {'userdata', function() return newproxy() end},
        {'cdata', function() return ffi.new('retained_point') end},
        {'cdata', function(i) return ffi.new('char[?]', i % 100) end},
        {'prototype', function(i) return loadstring('return ' .. i, '=made') end, 'function'},
        has_buffers and {'userdata', function() return buffer.new(300) end} or nil,
    }
    for _, maker in ipairs(makers) do
        rawset(_G, 'made', require('table.new')(3000, 0))
        local made, before = rawget(_G, 'made'), heap_size()
        local internal = select(3, retained('type:internal'))
        for i = 1, 3000 do made[i] = maker[2](i) end
        local grown = heap_size() - before - (select(3, retained('type:internal')) - internal)
        local others = maker[3] and retained('type:' .. maker[3])['_G.made;[*]'] or 0
        check.near(retained('type:' .. maker[1])['_G.made;[*]'] + others, grown, 0.03 * grown)
    end
    rawset(_G, 'made', nil)
end)

check.test('a trace is counted, and holds its constants', function()
    check.reset_compiler()
    local function run(work) for _ = 1, 200 do work() end end
    local function compile()
        local ballast = ('b'):rep(MB)
        run(loadstring('local ballast = ... return function() return #ballast end', '=hot')(ballast))
    end
    compile()
    heap_size()
    check.equal(select(2, retained('type:trace')), '[VM];[traces]')
    check.contains(select(2, retained('type:string')), '[VM];[traces];[constants]')
    check.reset_compiler()
end)

check.test('a weak reference holds nothing', function()
    collectgarbage('stop')
    local key, big = {}, function() return require('table.new')(MB / 8, 0) end
    local tables = {
        values = setmetatable({big()}, {__mode = 'v'}), keys = setmetatable({[big()] = 1}, {__mode = 'k'}),
        by_key = setmetatable({[key] = big()}, {__mode = 'k'}), text = setmetatable({('w'):rep(MB)}, {__mode = 'v'}),
        far = {away = {held = big()}},
    }
    tables.values[2] = tables.far.away.held
    package.loaded.weak = tables
    tables = nil -- luacheck: ignore 311 (a local would be a root)
    local bytes = retained()
    collectgarbage('restart')
    check.equal(bytes['weak.values;[*]'] + bytes['weak.keys;[*]'], 0)
    -- The collector keeps the value of a live key, and any string.
    for _, path in ipairs({'weak.by_key;[*]', 'weak.text;[*]', 'weak.far;away;held'}) do
        check.near(bytes[path], MB, 1000)
    end
    package.loaded.weak = nil
end)

check.test('no value is shown, nor a key that may be data', function()
    local function value(i) return ('secret value' .. i):rep(100) end
    local large, many = {}, {}
    for i = 1, 200 do
        local word = 'secret_' .. string.char(97 + i % 26, 97 + math.floor(i / 26))
        large[word], many[i] = value(i), {[word] = value(-i), shared = value(i + 0.5)}
    end
    package.loaded.data = large
    package.loaded.vault = {many = many, small = {
        ['secret@example.com'] = value(1001), secret4f9a1c = value(1002), aSecretQwErTyUi = value(1003),
        name = value(1004),
    }, code = {loadstring('local held = ... return function() return held, "secret" end')(value(1005))}}
    local bytes, _, _, text = retained()
    check.lacks(text:lower(), 'secret')
    for _, path in ipairs({'data;[*]', 'vault.many;[*];[*]', 'vault.many;[*];shared', 'vault.small;[*]',
        'vault.small;name', text:match('vault.code;%[%*%];function at %[string %x+%]:1;upvalue held') or 'no code'}) do
        assert(bytes[path] > 1000, path)
    end
    package.loaded.data, package.loaded.vault = nil, nil
end)

check.test('a key is shown only if the program has it as a constant, or it names a module', function()
    local function hidden(suffix) return 'sk_' .. 'live_' .. suffix end
    local function data(suffix) return ('return {%s = {}}'):format(hidden(suffix)) end
    local function code(suffix) return ('return function(t) return t.%s end'):format(hidden(suffix)) end
    check.write('data.lua', data('file'))
    check.write('script', 'return function(t) return t.from_script, {from_template = 1} end')
    local module, holder = 'plug' .. ('in'):lower(), {[4242424242] = ('n'):rep(2000)}
    package.loaded[module] = true
    package.loaded.vault = {holder = holder, chunks = {
        loadfile('data.lua'), loadstring(data('unnamed')), loadstring(data('path'), '@made_up.lua'),
        loadstring(code('eval'), '=eval')(), loadstring(code('bare'), 'holder')(), loadstring(code('at'), '@tenant')(),
        dofile('script'),
    }}
    for suffix in ('plain file unnamed path eval bare at'):gmatch('%S+') do
        holder[hidden(suffix)] = suffix:rep(1000)
    end
    for key in ('from_script from_template ' .. module):gmatch('%S+') do holder[key] = key:rep(1000) end
    for i = 1, 100 do holder['filler' .. i] = true end
    rawset(_G, hidden('global'), ('g'):rep(2000))
    debug.getregistry()[hidden('registry')] = ('r'):rep(2000)
    local bytes, _, _, text = retained()
    rawset(_G, hidden('global'), nil)
    debug.getregistry()[hidden('registry')], package.loaded[module], package.loaded.vault = nil, nil, nil
    check.lacks(text, 'sk_live')
    check.lacks(text, '4242424242')
    for key in ('[*] from_script from_template ' .. module):gmatch('%S+') do
        assert(bytes['vault.holder;' .. key] > 2000, key)
    end
end)

check.test('long lists, trees and deep nests keep their bytes in few short paths', function()
    local function tree(depth) return depth > 0 and {left = tree(depth - 1), right = tree(depth - 1)} or nil end
    local function shapes()
        local list, nest
        for _ = 1, 50000 do list, nest = {next = list}, {nest} end
        return {list = list, nest = nest, tree = tree(15)}
    end
    package.loaded.shapes = shapes()
    local bytes, count = retained(), 0
    assert(bytes['shapes.list;next;next'] > 2 * MB)
    for path in pairs(bytes) do
        assert(select(2, path:gsub(';', '')) < 32, path)
        count = count + (path:find('^shapes') and 1 or 0)
    end
    assert(count < 60, count)
    check_total()
    package.loaded.shapes = nil
end)

check.test("a running function's local is named", function()
    local working_set = ffi.new('char[?]', 5 * MB)
    check.contains(select(2, retained()), ';local working_set')
    check.equal(ffi.sizeof(working_set), 5 * MB)
end)

if check.is_tarantool then
    check.test("a parked fiber's local is named", function()
        local fiber = require('fiber')
        local gate = fiber.channel()
        fiber.create(leaks.waiter, 6000, function() gate:get() end)
        heap_size()
        check.equal(select(2, retained()), 'registry;[*];' .. leaks.WAITER)
        gate:put(true)
    end)
end

check.test('the host sees no child, and a pause past the limit is refused', function()
    local SIGCHLD, NO_HANG_FOR_ALL = 17, 0x40000001
    host.acts.acts_count_signal(SIGCHLD)
    retained()
    check.equal(host.acts.acts_signals_on_main_thread, 0)
    check.equal(host.libc.waitpid(-1, nil, NO_HANG_FOR_ALL), -1)
    check.fails(EBUSY, "'max_pause' allows 0.001; raise", ljprof.heap.dump({view = 'retained', max_pause = '1us'}))
    check.fails(EINVAL, "'max_pause'", ljprof.heap.dump({view = 'retained', max_pause = 'long'}))
end)

check.test('each kind of memory grows by what it was given', function()
    ffi.cdef('void *retained_malloc(size_t) asm("malloc");')
    local function growth(grow)
        heap_size()
        local before = assert(ljprof.memory())
        local kept = grow()
        heap_size()
        local after = assert(ljprof.memory())
        for kind, bytes in pairs(before) do after[kind] = after[kind] - bytes end
        return after, kept
    end
    local function check_malloc(size)
        local grown = growth(function()
            for _ = 1, 40 * MB / size do ffi.fill(ffi.C.retained_malloc(size), size, 1) end
        end)
        check.near(grown.malloc, 40 * MB, 2 * MB)
        check.near(grown.lua_heap, 0, 3 * MB)
    end
    check_malloc(4000)
    check_malloc(4 * MB)
    -- As when LuaJIT has mapped memory just above the program's break.
    assert(host.acts.acts_block_heap_growth() == 1)
    check_malloc(4000)
    local grown = growth(function() return ffi.new('char[?]', 40 * MB) end)
    check.near(grown.lua_heap, 40 * MB, MB)
    check.near(grown.rss, 40 * MB, 8 * MB)
    check.near(grown.malloc, 0, MB)
    check.reset_compiler()
    assert(growth(function()
        local kept = {}
        for i = 1, 500 do
            kept[i] = loadstring('local x = 0 for i = 1, 99 do x = x + math.sin(i) % 3 end return x')
            kept[i]()
        end
        return kept
    end).mcode >= 65536)
    assert(growth(function() assert(ljprof.history.start()) end).ljprof > MB)
end)

check.done()
