-- Stands in front of support/check.lua in a sanitized host, and skips what cannot work there.
local check = dofile(debug.getinfo(1, 'S').source:match('^@(.*/)') .. '../support/check.lua')

-- By the start of a test's name.
local REASONS = {
    ['steer_crash_in_malloc'] = "it needs glibc's allocator",
    ['each kind of memory grows'] = "it needs glibc's allocator",
    ['steer_crash_after_corruption'] = 'it corrupts the heap on purpose',
    ['a VM that cannot be read'] = 'it edits the program of the host, which here is a script',
    ['a 16 KiB fiber with 256 bytes left'] = 'sanitized code needs more stack',
    ['a signal stack installed mid-profile'] = 'sanitized code needs more stack',
    ['a program that replaces the host'] = "the sanitizer's log stays open in it",
    ['system calls keep their share'] = 'the sanitized handler itself takes a share at that rate',
    ['Lua -> FFI -> qsort'] = "the sanitizer's qsort compares more often",
    ['a trace -> libc'] = "the sanitizer's qsort compares more often",
}

local run = check.test

function check.test(name, body)
    for start, reason in pairs(REASONS) do
        if name:sub(1, #start) == start then
            print(('SKIPPED %s: %s'):format(name, reason))
            return
        end
    end
    run(name, body)
end

return check
