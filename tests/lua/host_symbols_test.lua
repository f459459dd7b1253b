-- Symbolization leaves the host's malloc() alone, and outlasts a shortage.
local check = require('check')
local host = require('host')

check.test("symbolization does not raise glibc's mmap threshold", function()
    -- A sanitizer brings its own malloc().
    if os.getenv('ASAN_OPTIONS') then
        return
    end
    host.survives(function(child, child_check)
        local ffi, ljprof = require('ffi'), require('ljprof')
        ffi.cdef([[
            struct usage { size_t arena, ordblks, smblks, hblks, rest[6]; };
            struct usage usage(void) asm("mallinfo2");
            void *allocate(size_t size) asm("malloc");
        ]])
        -- Never freed, which would raise it. Enough blocks to use up any free space in the heap.
        local function is_mapping()
            local before = ffi.C.usage().hblks
            for _ = 1, 100 do
                assert(ffi.C.allocate(200 * 1024) ~= nil)
            end
            return ffi.C.usage().hblks > before
        end
        assert(is_mapping(), 'the host has raised it')
        assert(ljprof.start(child.TOP_RATE))
        child.gain_samples(function() return os.date() .. ('%f'):format(os.clock()) end)
        assert(ljprof.stop())
        child_check.contains(ljprof.dump({format = 'folded'}), 'gain_samples')
        child_check.contains(ljprof.stack(), 'lua_pcall')
        assert(is_mapping())
    end)
end)

check.test('names made without descriptors are replaced later', function()
    check.write('named.lua', 'local t = {}\nfunction t.by_source(f)\nf()\nend\nreturn t\n')
    host.survives(function(child, child_check)
        local ffi, ljprof = require('ffi'), require('ljprof')
        local RLIMIT_NOFILE, SIGPROF = 7, 27
        ffi.cdef('int send_self(int signal) asm("raise");')
        local named = dofile('named.lua')
        jit.off()
        assert(ljprof.start({interval = 3600000}))
        assert(child.libc.setrlimit(RLIMIT_NOFILE, ffi.new('long[2]', 0, 256)) == 0)
        named.by_source(function() ffi.C.send_self(SIGPROF) end)
        assert(ljprof.stop())
        local starved = assert(ljprof.dump({format = 'folded'}))
        assert(child.libc.setrlimit(RLIMIT_NOFILE, ffi.new('long[2]', 256, 256)) == 0)
        child_check.contains(starved, 'libc.so.6+0x')
        child_check.lacks(starved, 't.by_source')
        local whole = assert(ljprof.dump({format = 'folded'}))
        child_check.contains(whole, ';raise')
        child_check.contains(whole, 't.by_source')
    end)
end)

check.done()
