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
    check.equal(innermost_lua(chunk), 'anonymous ([string "local function callee() now() end..."]:1)')
end)

check.test('stripped bytecode', function()
    local source = 'rawset(_G, "stripped", function() now() end) stripped()'
    local chunk = assert(loadstring(string.dump(loadstring(source), true), '=bytecode'))
    check.equal(innermost_lua(chunk), 'stripped (bytecode:0)')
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
