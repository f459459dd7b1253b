-- Profiles a process from outside, for --pid.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local ffi = require('ffi')
local ljprof = require('ljprof')

ffi.cdef([[
    int ljprof_poll(void *descriptors, unsigned long count, int ms) asm("poll");
    void *ljprof_tmpfile(void) asm("tmpfile");
    int ljprof_descriptor_of(void *file) asm("fileno");
]])

local SECONDS_DEFAULT, POLL_MS = 10, 20

local process = {}

--- For a command's list.
process.OPTIONS = {'pid', 'children', 'threads'}

---From now on, the module's profiles are of that process. Exits on failure.
---@param options table<string, any>
function process.attach(options)
    for _, key in ipairs({'from', 'to', 'heap', 'request', 'worker', 'cacert'}) do
        if options[key] then
            console.misuse(('option --%s needs a server that has loaded ljprof, so it excludes --pid'):format(key))
        end
    end
    console.check(core.attach_process({pid = options.pid, children = options.children, threads = options.threads}))
end

---Returns early if the process ends, or at Ctrl-C.
---@param options table<string, any>
function process.record(options)
    local seconds = options.duration or SECONDS_DEFAULT
    console.check(ljprof.start({interval = options.interval, clock = options.clock, seconds = seconds}))
    core.catch_interrupt()
    console.say(('recording process %d for %s s'):format(options.pid, seconds))
    while console.check(ljprof.report()).running do
        if core.is_interrupted() then
            ljprof.stop()
        end
        ffi.C.ljprof_poll(nil, 0, POLL_MS)
    end
end

---@param options table<string, any>
---@return string path of a file that lasts as long as the command
function process.fetch(options)
    if options.parked and (options.duration or options.interval or options.clock) then
        console.misuse('option --parked excludes -d, -i and --clock')
    end
    process.attach(options)
    if not options.parked then
        process.record(options)
    end
    local bytes = console.check((options.parked and ljprof.parked or ljprof.dump)({format = 'pprof-timed'}))
    local path = '/proc/self/fd/' .. ffi.C.ljprof_descriptor_of(ffi.C.ljprof_tmpfile())
    local file = console.check(io.open(path, 'wb'))
    console.check(file:write(bytes --[[@as string]]))
    console.check(file:close())
    return path
end

return process
