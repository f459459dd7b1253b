-- The names of Lua functions, and of native ones in libraries that come and go.
local check = require('check')
local ffi = require('ffi')
local stacks = require('stacks')
local steer = require('steer')

rawset(_G, 'now', steer.now)

local function innermost_lua(body)
    return stacks.only(body):match('([^;]+);steer_from_lua')
end

local Account = {}
Account.__index = Account
function Account:deposit() steer.now(self) end

local handlers = {
    field = function() steer.now() end,
    ['GET /'] = function() steer.now() end,
}

local function place(fn)
    local info = debug.getinfo(fn, 'S')
    return (' (%s:%d)'):format(info.source:sub(2), info.linedefined)
end

check.test('names come from the defining line', function()
    local account = setmetatable({}, Account)
    check.equal(innermost_lua(function() account:deposit() end), 'Account:deposit' .. place(Account.deposit))
    check.equal(innermost_lua(handlers.field), 'field' .. place(handlers.field))
    check.equal(innermost_lua(handlers['GET /']), 'GET /' .. place(handlers['GET /']))
    check.contains(innermost_lua(function() steer.now() end), 'anonymous (')
    check.contains(stacks.only(function() ('x'):gsub('.', steer.now) end), ';string.gsub;')
end)

check.test('a function has one name, whatever its callers call it', function()
    local function real() steer.now() end
    local first, second = real, {alias = real}
    stacks.steered(function()
        first()
        second.alias()
        pcall(real)
    end)
    check.equal(stacks.under(';real' .. place(real)), 3)
end)

check.test('without a source file, callers give the names', function()
    local stack = stacks.only(assert(loadstring([[
        local Class = {}
        Class.__index = Class
        function Class:method() now() end
        local module = {nested = {}}
        function module.nested.field()
            setmetatable({}, Class):method()
        end
        local object = setmetatable({}, Class)
        function Class:known() module.nested.field() end
        local function upvalue() object:known() end
        rawset(_G, 'global', function() upvalue() end)
        local function variable() global() end
        variable()]], '=console')))
    check.contains(stack, ';main chunk (console:0);variable (console:12);global (console:11);'
        .. 'upvalue (console:10);known (console:9);field (console:5);anonymous (console:3);')
end)

check.test('a tail call never lends its name', function()
    local chunk = loadstring('local function callee() now() end\nlocal function caller() return callee() end\ncaller()')
    check.equal(innermost_lua(chunk):gsub('%x+]', 'HASH]'), 'anonymous ([string HASH]:1)')
end)

check.test('a chunk without a name tells the line that loaded it, if its caller did', function()
    local function loader_in(code)
        return innermost_lua(assert(loadstring(code, '=loader'))):match('^main chunk(.*) %(%[string %x+%]:0%)$')
    end
    check.equal(loader_in('\nloadstring("now() -- 1")()'), ' from loader:2')
    check.equal(loader_in('local load = load\nlocal run = assert(load("now() -- 2"))\nrun()'), ' from loader:2')
    check.equal(loader_in('local run, why = loadstring("now() -- 3")\nif run then pcall(run) end'), ' from loader:1')
    check.equal(loader_in('local run = loadstring("now() -- 4")\nif not run then run = loadstring("") end run()'), '')
    check.equal(loader_in('local all = {loadstring("now() -- 5")}\nlocal other = loadstring("")\nall[1]()'), '')
end)

check.test('long chunks with the same beginning have different hashes', function()
    local start = 'now()' .. (' '):rep(600)
    assert(innermost_lua(loadstring(start)) ~= innermost_lua(loadstring(start .. 'return')))
end)

check.test('stripped bytecode', function()
    local source = 'rawset(_G, "stripped", function() now() end) stripped()'
    local chunk = assert(loadstring(string.dump(loadstring(source), true), '=bytecode'))
    check.equal(innermost_lua(chunk), 'stripped (bytecode:0)')
end)

-- The innermost Lua frames of a chunk's samples, after the trip through a format.
local function frames_of(chunk, format)
    local ljprof = require('ljprof')
    stacks.steered(chunk)
    check.write('saved', ljprof.dump({format = format}))
    local frames = {}
    local folded = assert(require('ljprof.command').convert({format = 'folded'}, {'saved'}))
    for frame in folded:gmatch('([^;]+);steer_from_lua') do
        frames[frame] = true
    end
    local sorted = {}
    for frame in pairs(frames) do sorted[#sorted + 1] = frame end
    table.sort(sorted)
    return table.concat(sorted, ' ')
end

check.test('functions with no name or line of their own stay apart', function()
    local source = 'local all = {function() now(1) end, function() now(2) end, function() now(0.5) end, '
        .. 'function() now(1.5) end, function() now("a") end, function() now("b") end} '
        .. 'for i = 1, #all do all[i]() end'
    for line, code in pairs({[0] = string.dump(loadstring(source), true), [1] = source}) do
        local expected = frames_of(loadstring(code, '=crowd'), 'folded')
        local _, count = expected:gsub('anonymous~%x+ %(crowd:' .. line .. '%)', '')
        check.equal(count, 6)
        for _, format in ipairs({'pprof', 'sysprof'}) do
            check.equal(frames_of(loadstring(code, '=crowd'), format), expected)
        end
    end
end)

check.test('compilation does not change a fingerprint', function()
    local source = 'local t = {1, 2, 3} for _ = 1, ... do for _ in pairs(t) do end end now()'
    local chunk = loadstring(string.dump(loadstring(source), true), '=patched')
    local cold = innermost_lua(function() pcall(chunk, 1) end)
    check.contains(cold, 'anonymous~')
    check.equal(innermost_lua(function() pcall(chunk, 1000) end), cold)
end)

check.test('a file of the same name in another directory lends no name', function()
    os.execute('mkdir -p other')
    local function name_after_chdir(decoy, environment)
        check.write('other/moved.lua', decoy)
        check.write('moved.lua', [[local function crunch(rounds) require('steer').now(rounds) end
            local ffi = require('ffi')
            ffi.cdef('int chdir(const char *);')
            assert(ffi.C.chdir('other') == 0)
            local stack = require('stacks').only(function() pcall(crunch) end)
            io.write(stack:match('([^;]+) %(moved.lua:1%)'))
            os.exit(0)]])
        -- Only a file older than the process is believed.
        local child = io.popen(('sleep 0.1; env %s %s moved.lua'):format(environment, os.getenv('LJPROF_HOST')))
        local name = child:read('*a')
        child:close()
        return name
    end
    check.equal(name_after_chdir('local function decoy(rounds) end', 'PWD="$PWD"'), 'anonymous')
    check.equal(name_after_chdir('local function decoy(other) end', '-u PWD'), 'anonymous')
end)

check.test('with_labels leaves no frames around its function', function()
    local ljprof = require('ljprof')
    local function inner() steer.now() end
    local function outer() ljprof.with_labels({b = 2}, pcall, inner) end
    for _, labels in ipairs({{a = 1}, {}}) do
        local stack = stacks.only(function() ljprof.with_labels(labels, outer) end)
        check.equal(stacks.shape(stack), 'anonymous;outer;pcall;inner;steer_from_lua;steer')
    end
    local _, text = assert(pcall(ljprof.with_labels, {a = 1}, ljprof.stack))
    assert(not text:find('labels.lua', 1, true), text)
    local value = setmetatable({}, {__tostring = function() steer.now() return 'text' end})
    local stack = stacks.only(function() ljprof.with_labels({a = value}, type, 1) end)
    check.contains(stacks.shape(stack), 'anonymous;[ljprof];push_slowly;')
end)

check.test('the inside of the heap sampler is one frame', function()
    local ljprof = require('ljprof')
    assert(ljprof.heap.start({every = 1024}))
    assert(ljprof.start({interval = 1}))
    local kept = {}
    repeat
        for i = 1, 1e5 do kept[1] = require('table.new')(100 + i % 100, 0) end
    until stacks.under(';[ljprof]') >= 20 or ljprof.report().samples > 2000
    assert(ljprof.stop() and ljprof.heap.stop() and kept[1])
    assert(stacks.under(';[ljprof]') >= 20)
    for _, inside in ipairs({';allocate_', ';take_sample', ';walker_run', '[ljprof];[ljprof]'}) do
        check.equal(stacks.under(inside), 0)
    end
end)

check.test("the VM's helpers have names, in a stripped host too", function()
    local stack = stacks.only(function() ('x'):gsub('.', steer.now) end)
    check.contains(stack, ';string.gsub;lj_cf_string_gsub;')
    local ljprof = require('ljprof')
    assert(ljprof.start({interval = 1}))
    local kept = {}
    local function has_all()
        return stacks.under(';lj_str_new') > 0 and stacks.under(';lj_alloc_malloc') > 0
            and stacks.under(';gc_sweep') > 0
    end
    repeat
        for i = 1, 2e5 do kept[1] = 'key' .. i end
    until has_all() or ljprof.report().samples > 2000
    assert(ljprof.stop() and kept[1] and has_all())
end)

check.test('a source file changed since loading is not believed', function()
    check.write('changed.lua', 'local function alpha()\nnow()\nend\nreturn alpha, function() alpha() end')
    local alpha, caller = dofile('changed.lua')
    check.write('changed.lua', 'local function gamma()\nnow()\nend\nreturn gamma, function() gamma() end')
    check.equal(innermost_lua(caller), 'alpha (changed.lua:1)')
    check.equal(innermost_lua(function() pcall(alpha) end), 'anonymous (changed.lua:1)')
end)

check.test('a new source file counts where a caller agrees', function()
    check.write('new.lua', 'local M = {}\nfunction M.handle()\nnow()\nend\nM.handle()')
    check.equal(innermost_lua(loadfile('new.lua')), 'M.handle (new.lua:2)')
end)

check.test('collected chunks keep their names when addresses are reused', function()
    local addresses, reused = {}, false
    stacks.steered(function()
        for i = 1000, 1199 do
            local chunk = loadstring('now()', '=chunk' .. i)
            local address = tostring(chunk)
            reused, addresses[address] = reused or addresses[address], true
            chunk()
            collectgarbage()
        end
    end)
    assert(reused)
    local text = require('ljprof').dump({format = 'folded'})
    for i = 1000, 1199 do
        assert(text:find('main chunk %(chunk' .. i .. ':0%);[^\n]* 1\n'), i)
    end
end)

check.test('a long path is whole, and odd bytes stay on one line', function()
    local path = ('folder/'):rep(60) .. 'file.lua'
    check.equal(innermost_lua(loadstring('now()', '@' .. path)), 'main chunk (' .. path .. ':0)')
    check.contains(innermost_lua(loadstring('now()', '@' .. path:rep(300))), '/file.lua:0)')
    assert(innermost_lua(loadstring('now()', '=a;b\nc\255')):find('^main chunk %(a.-b c\239\191\189:0%)$'))
end)

check.test('libraries loaded and unloaded in one place keep their names', function()
    ffi.cdef('void *dlopen(const char *, int); void *dlsym(void *, const char *); int dlclose(void *);')
    local names = {'plugin_one', 'plugin_two'}
    for _, name in ipairs(names) do
        check.write('plugin.c', ('int raise(int); int %s(void) { return raise(27) + 1; }'):format(name))
        check.equal(os.execute(('cc -O1 -shared -fPIC plugin.c -o %s.so'):format(name)), 0)
    end
    stacks.steered(function()
        for i = 1, 10 do
            local name = names[i % 2 + 1]
            local library = ffi.C.dlopen('./' .. name .. '.so', 2)
            ffi.cast('int (*)(void)', ffi.C.dlsym(library, name))()
            ffi.C.dlclose(library)
        end
    end)
    check.equal(stacks.under(';plugin_one;raise'), 5)
    check.equal(stacks.under(';plugin_two;raise'), 5)
    check.equal(stacks.under('[truncated]'), 0)
end)

check.done()
