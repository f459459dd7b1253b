-- The host has symbols, copies and settings of the libraries that ljprof uses.
local check = require('check')
local host = require('host')

local function use_every_library(child, child_check)
    -- Kept from the collector, which would unload it.
    child.own_library = dofile('prepare.lua')
    local ljprof = require('ljprof')
    local server = assert(ljprof.serve({port = 0}))
    assert(ljprof.start(child.TOP_RATE))
    child.gain_samples(child.acts.acts_spin)
    assert(ljprof.stop())
    child_check.contains(ljprof.dump({format = 'folded'}), 'acts_spin')
    child_check.contains(child.shell(("curl -s '%s/profile/download?format=pprof' | gunzip"):format(server.url)),
        'host_acts.c')
    child_check.contains(child.shell(('curl -s %s/profile/report'):format(server.url)), '"samples"')
    assert(server:close())
end

-- A library in which each symbol of each of ours is a trap.
local function make_traps(soname)
    local names = host.shell([[nm -D --defined-only "$LJPROF_BUILD"/lib/ljprof/libljprof-*]])
    local lines, seen = {}, {}
    for name in names:gmatch(' ljprof_%a+_([%w_]+)') do
        lines[#lines + 1] = not seen[name] and ('.globl %s\n%s:\n'):format(name, name) or nil
        seen[name] = true
    end
    assert(seen.json_delete and seen.adler32 and seen.elf_begin and seen.MHD_set_panic_func and seen.gnutls_init)
    check.write('traps.s', table.concat(lines) .. 'ud2\n.section .note.GNU-stack\n')
    check.equal(host.shell(('cc -shared -nostdlib -Wl,-soname,%s -o traps.so traps.s 2>&1'):format(soname)), '')
end

check.test('the host exports every name that they do', function()
    make_traps('traps.so')
    check.write('prepare.lua', "return require('ffi').load('./traps.so', true)")
    host.survives(use_every_library)
end)

check.test('the host has loaded another version', function()
    for _, soname in ipairs({'libjansson.so.4', 'libelf.so.1'}) do
        make_traps(soname)
        check.write('prepare.lua', "return require('ffi').load('./traps.so')")
        host.survives(use_every_library)
    end
end)

check.test('the host has given jansson an allocator', function()
    check.write('prepare.lua', [[local ffi = require('ffi')
        ffi.cdef('void json_set_alloc_funcs(void *, void *); void trap(void) asm("abort");')
        local jansson = ffi.load('libjansson.so.4')
        jansson.json_set_alloc_funcs(ffi.C.trap, ffi.C.trap)
        return jansson]])
    host.survives(use_every_library)
end)

check.test('the module and its libraries work when stripped', function()
    check.equal(host.shell('mkdir -p ljprof && cp "$LJPROF_BUILD"/lib/ljprof/* ljprof && strip ljprof/* 2>&1'), '')
    check.write('prepare.lua', "package.cpath = './?.so'")
    host.survives(use_every_library)
end)

check.done()
