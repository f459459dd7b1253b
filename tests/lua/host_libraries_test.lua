-- The loader and the unwinder are busy while we sample; the module itself is loaded anew.
local check = require('check')
local ffi = require('ffi')
local host = require('host')
local ljprof = require('ljprof')
local stacks = require('stacks')

ffi.cdef('void throw_logic_error(const char *) asm("_ZSt19__throw_logic_errorPKc");')

check.test('dlopen, dlclose and backtrace, on this thread and another', function()
    check.write('here.so', check.read(host.library))
    check.write('there.so', check.read(host.library))
    -- backtrace() aborts below compiled code, with or without us.
    jit.off()
    jit.flush()
    assert(ljprof.start(host.TOP_RATE))
    check.equal(host.acts.acts_start_loader('./there.so'), 1)
    for _ = 1, 5 do
        check.burn(0.1, function() check.equal(host.acts.acts_load_and_trace('./here.so'), 1) end)
        assert(ljprof.dump())
    end
    check.equal(host.acts.acts_stop_loader(), 1)
    assert(stacks.under('acts_load_and_trace;acts_spin') > 0)
end)

check.test('C++ throws and Lua errors', function()
    local cxx = ffi.load('libstdc++.so.6')
    local function throw() cxx.throw_logic_error('thrown') end
    -- An exception cannot pass through compiled code.
    jit.off(throw)
    assert(ljprof.start(host.TOP_RATE))
    check.burn(0.5, function()
        check.equal(select(2, pcall(throw)), 'C++ exception')
        check.equal(select(2, pcall(error, 'raised')), 'raised')
    end)
    assert(stacks.under('__cxa_throw') > 0)
end)

check.test('a constructor forks while the demangler is sought', function()
    host.survives(function(child, child_check)
        local child_ffi, profiler = require('ffi'), require('ljprof')
        child_ffi.cdef('int forking_count; void mangled(void) asm("_Z12acts_mangledv");')
        -- A deadlock ends by this alarm.
        child.libc.alarm(20)
        assert(profiler.start({interval = 3600000}))
        child.libc.poll(nil, 0, 20)
        child.acts.mangled()
        child_check.equal(child_ffi.load(child.library:gsub('host_acts', 'forking') .. '').forking_count, 4)
        child_check.contains(profiler.dump({format = 'folded'}), 'acts_mangled()')
    end)
end)

check.test('a reloaded module takes over the profile and the server', function()
    assert(ljprof.start(host.TOP_RATE))
    local url = assert(ljprof.serve({port = 0})).url
    for _ = 1, 20 do
        package.loaded['ljprof'], package.loaded['ljprof.core'] = nil, nil
        collectgarbage()
        assert(require('ljprof') ~= ljprof)
    end
    host.gain_samples()
    check.equal(require('ljprof').server().url, url)
    assert(require('ljprof').server():close())
    assert(require('ljprof').stop())
end)

check.test('a second copy of the library is refused by name', function()
    check.write('copy.so', check.read(package.searchpath('ljprof.core', package.cpath)))
    assert(ljprof.start(host.TOP_RATE))
    local copy = assert(package.loadlib('./copy.so', 'luaopen_ljprof_core'))()
    check.fails(16, 'copy of ljprof', copy.start())
    host.gain_samples()
end)

check.done()
