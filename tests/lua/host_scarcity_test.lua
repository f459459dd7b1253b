-- Little stack, no disk, no threads, and memory that is locked or not executable.
local check = require('check')
local host = require('host')
local ljprof = require('ljprof')

local ENOENT, ENOSPC = 2, 28

check.test('a 16 KiB fiber with 256 bytes left is sampled', function()
    host.survives(function(child)
        assert(require('ljprof').start(child.TOP_RATE))
        child.gain_samples(child.acts.acts_fill_small_fiber)
        assert(require('stacks').under('spin_at_the_brim;acts_spin') > 0)
    end)
end)

check.test('every call works on a 32 KiB fiber', function()
    host.survives(function()
        require('host_acts')(32 * 1024, function()
            local profiler = require('ljprof')
            assert(profiler.serve({port = 0}))
            assert(profiler.start({interval = 0.1, path = 'out.bin'}))
            require('host').gain_samples()
            assert(profiler.stack())
            assert(profiler.stop())
            for _, path in ipairs({'out.pb.gz', 'out.folded', 'out.bin'}) do
                assert(profiler.dump({path = path}))
            end
            assert(profiler.server():close())
        end)
    end)
end)

-- These two end by _exit(), since Tarantool 3 would free() the signal stack that it finds.
check.test('a tiny signal stack that was there first is replaced', function()
    host.survives(function(child)
        assert(child.acts.acts_set_signal_stack(0) == 0)
        assert(require('ljprof').start(child.TOP_RATE))
        child.gain_samples(child.acts.acts_spin_astray)
        child.libc.exit(0)
    end)
end)

check.test("a signal stack installed mid-profile needs 4 KiB beside the kernel's frame", function()
    host.survives(function(child)
        assert(require('ljprof').start(child.TOP_RATE))
        assert(child.acts.acts_set_signal_stack(4096) == 0)
        child.gain_samples(child.acts.acts_spin_astray)
        child.gain_samples()
        child.libc.exit(0)
    end)
end)

for when, is_early in pairs({before = true, after = false}) do
    check.test('executable memory is forbidden ' .. when .. ' loading', function()
        host.survives(function(child, child_check, is_forbidden_first)
            -- The exits of traces that are left would still be patched.
            jit.off()
            jit.flush()
            if not is_forbidden_first then
                require('ljprof')
            end
            assert(child.acts.acts_forbid_executable_memory() == 1)
            assert(require('ljprof').start(child.TOP_RATE))
            child.gain_samples()
            child_check.equal(require('ljprof').report().engine, 'async')
            assert(require('stacks').under('gain_samples') > 0)
        end, is_early)
    end)
end

check.test('a heap that cannot grow in place is no lack of memory', function()
    check.contains(host.run(function(child)
        assert(require('ljprof').on_crash())
        assert(child.acts.acts_block_heap_growth() == 1)
        require('stacks').c.steer_crash()
    end), ' in steer_crash steer.c:')
end)

check.test('in locked memory, a second heap profile knows nothing of the first', function()
    host.survives(function(child, child_check)
        local heap, kept = require('ljprof').heap, {}
        assert(child.acts.acts_keep_pages() == 1)
        -- So that both profiles have the same one site, which a block left from the first would count for.
        jit.off()
        for i = 1, 1e5 do kept[i] = true end
        for round = 1, 2 do
            assert(heap.start({every = 1024}))
            for i = 1, round == 1 and 1e5 or 4e3 do kept[i] = {i} end
            collectgarbage()
            local _, live = require('stacks').folded({}, heap)
            child_check.equal(live > 1e6, round == 1)
            assert(heap.stop())
        end
        assert(#kept > 0)
    end)
end)

check.test('a passing shortage of threads is named, and leaves no trace', function()
    host.shell('mkdir -p open && chmod a+x . && chmod 777 open && rm -f open/*')
    host.survives(function(child, child_check)
        local RLIMIT_NPROC, EAGAIN, UNUSED_USER = 6, 11, 61234
        local ffi, profiler = require('ffi'), require('ljprof')
        require('stacks')
        if child_check.is_tarantool then
            require('ljprof.vm_call_fiber')
        end
        local usual = ffi.new('long[2]')
        assert(child.libc.getrlimit(RLIMIT_NPROC, usual) == 0)
        local function limit(count)
            assert(child.libc.setrlimit(RLIMIT_NPROC, ffi.new('long[2]', count, usual[1])) == 0)
        end
        -- The limit does not bind root.
        child.libc.setuid(UNUSED_USER)
        limit(1)
        child_check.fails(EAGAIN, 'limit of threads', profiler.start())
        child_check.fails(EAGAIN, 'limit of threads', profiler.heap.start())
        child_check.fails(EAGAIN, 'limit of threads', profiler.stack())
        child_check.fails(EAGAIN, 'limit of threads', profiler.serve({port = 0}))
        limit(usual[0])
        assert(profiler.start({interval = 1, path = 'open/out.bin'}))
        limit(1)
        child.gain_samples()
        child_check.contains(profiler.dump({format = 'folded'}), 'gain_samples')
        assert(profiler.stop())
        local folded, message = profiler.dump({format = 'folded'})
        child_check.contains(folded or message, folded and 'gain_samples' or 'limit of threads')
        limit(usual[0])
        child_check.contains(profiler.dump({format = 'folded'}), 'gain_samples')
        assert(profiler.stack())
        assert(profiler.serve({port = 0}))
    end)
end)

check.test('the memory cap follows the environment', function()
    host.survives(function(child, child_check)
        local profiler, EINVAL = require('ljprof'), 22
        child.libc.setenv('LJPROF_MEMORY_MB', 'plenty', 1)
        child_check.fails(EINVAL, 'plenty', profiler.start())
        child.libc.setenv('LJPROF_MEMORY_MB', '8', 1)
        assert(profiler.start())
    end)
end)

check.test('a full disk fails start and dump', function()
    check.fails(ENOSPC, '/dev/full', ljprof.start({path = '/dev/full'}))
    assert(ljprof.start(host.TOP_RATE))
    check.fails(ENOSPC, '/dev/full', ljprof.dump({format = 'pprof', path = '/dev/full'}))
    host.gain_samples()
end)

check.test('a file that cannot grow fails stop, and the profile is kept', function()
    host.survives(function(child, child_check)
        local RLIMIT_FSIZE, EFBIG = 1, 27
        local profiler = require('ljprof')
        assert(profiler.start({interval = 0.1, path = 'out.bin'}))
        assert(child.libc.setrlimit(RLIMIT_FSIZE, require('ffi').new('long[2]', 64, 64)) == 0)
        child.gain_samples()
        child_check.fails(EFBIG, 'out.bin', profiler.stop())
        child_check.contains(table.concat(profiler.report().warnings), 'incomplete')
        child_check.contains(profiler.dump({format = 'folded'}), 'gain_samples')
    end)
end)

check.test('a directory that is gone fails stop, and the profile is kept', function()
    host.shell('mkdir -p doomed')
    assert(ljprof.start({interval = 0.1, path = 'doomed/out.bin'}))
    host.gain_samples()
    host.shell('rm -r doomed')
    check.fails(ENOENT, 'doomed/out.bin', ljprof.stop())
    check.contains(ljprof.dump({format = 'folded'}), 'gain_samples')
end)

check.done()
