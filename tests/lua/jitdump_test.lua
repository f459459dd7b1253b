-- The files for perf, as far as they can be checked without it; tests/installed has the rest.
local check = require('check')
local host = require('host')
local jitdump = require('ljprof').jitdump

local ENOENT, EINVAL = 2, 22
local DUMP, MAP = ('jit-%d.dump'):format(host.libc.getpid()), ('/tmp/perf-%d.map'):format(host.libc.getpid())

local function early() for _ = 1, 1000 do end end
local function late() for _ = 1, 1000 do end end

check.test('the map has the traces that exist, and the dump all that ever did', function()
    check.reset_compiler()
    early()
    assert(jitdump.start({map = true}))
    check.fails(EINVAL, 'running already', jitdump.start())
    check.contains(check.read(MAP), ' early (')
    check.reset_compiler()
    late()
    assert(jitdump.stop())
    check.lacks(check.read(MAP), ' early (')
    check.contains(check.read(MAP), ' late (')
    local dump = check.read(DUMP)
    assert(dump:find('early (', 1, true) and dump:find('late (', 1, true))
    assert(jitdump.start())
    assert(jitdump.stop())
    check.equal(check.read(DUMP):sub(1, #dump), dump)
end)

check.test("another handler of trace events works, whichever comes or goes first", function()
    local attach, stops = jit.attach, 0
    local function count(event) stops = stops + (event == 'stop' and 1 or 0) end
    local function compiles_once()
        local size, before = #check.read(DUMP), stops
        check.reset_compiler()
        late()
        return ('%s %s'):format(#check.read(DUMP) > size, stops > before)
    end
    jit.attach(count, 'trace')
    assert(jitdump.start())
    check.equal(compiles_once(), 'true true')
    jit.attach(count)
    check.equal(compiles_once(), 'true false')
    jit.attach(count, 'trace')
    check.equal(compiles_once(), 'true true')
    assert(jitdump.stop())
    check.equal(compiles_once(), 'false true')
    check.equal(jit.attach, attach)
    jit.attach(count)
end)

check.test('failures name their cause, and leave jit.attach alone', function()
    local attach = jit.attach
    check.fails(ENOENT, 'nowhere/jit-', jitdump.start({dir = 'nowhere'}))
    check.fails(EINVAL, "'map' is 'yes'", jitdump.start({map = 'yes'}))
    check.fails(EINVAL, 'not running', jitdump.stop())
    check.equal(jit.attach, attach)
end)

os.remove(DUMP)
os.remove(MAP)
check.done()
