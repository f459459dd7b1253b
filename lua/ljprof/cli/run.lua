-- ljprof run: profiles a script in this very process, as the interpreter would have run it.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local ffi = require('ffi')
local ljprof = require('ljprof')

ffi.cdef([[
    char *ljprof_getcwd(char *path, size_t size) asm("getcwd");
    int ljprof_setenv(const char *name, const char *value, int overwrites) asm("setenv");
    int ljprof_execvp(const char *program, const char **words) asm("execvp");
    unsigned ljprof_alarm(unsigned seconds) asm("alarm");
]])

local PATH_MAX = 4096

---The script may change its directory.
---@param path string
---@return string
local function absolute(path)
    local directory = ffi.new('char[?]', PATH_MAX)
    if path:find('^/') or ffi.C.ljprof_getcwd(directory, PATH_MAX) == nil then
        return path
    end
    return ffi.string(directory) .. '/' .. path
end

---Starts this command anew with malloc.so. Returns if it is preloaded already, or cannot be.
local function ensure_preload()
    local core_path = package.searchpath('ljprof.core', package.cpath)
    if core.kinds.heap.check({native = true}) or not core_path then
        return
    end
    local library, others = absolute(core_path):gsub('[^/]*$', 'malloc.so', 1), os.getenv('LD_PRELOAD')
    if library:find('[ :]') then
        console.check(nil, ("LD_PRELOAD cannot name '%s', which has a space or a colon"):format(library))
    elseif others and others:sub(1, #library) == library then
        return
    end
    ffi.C.ljprof_setenv('LD_PRELOAD', others and library .. ':' .. others or library, 1)
    local words = ffi.new('const char *[?]', #arg + 3)
    for i = -1, #arg do
        words[i + 1] = arg[i]
    end
    -- Tarantool 3 has a timer, whose signal would end the new program.
    ffi.C.ljprof_alarm(0)
    ffi.C.ljprof_execvp(arg[-1], words)
end

---@param options table<string, any>
---@return ljprof.Report
local function start(options)
    if options.every and not options.heap then
        console.misuse('option --every needs --heap')
    elseif options.heap and (options.interval or options.clock) then
        console.misuse('option --heap excludes --interval and --clock')
    elseif options.heap == 'retained' then
        console.misuse('option --heap retained needs a server that runs, as in: ljprof top --heap retained URL')
    elseif options.heap and options.jit then
        console.misuse('option --heap excludes --jit')
    elseif options.heap then
        console.check(ljprof.heap.start({every = options.every, native = options.heap == 'native'}))
        return (console.check(ljprof.heap.report()))
    elseif options.jit then
        console.check(ljprof.jit.start())
    end
    console.check(ljprof.start({interval = options.interval, clock = options.clock}))
    return (console.check(ljprof.report()))
end

---@type ljprof.cli.Command
return {
    usage = '[-o FILE] SCRIPT [ARGS]',
    summary = 'profile a script',
    details = 'Runs a script with its arguments, output and exit status, and saves its profile however it ends.\n'
        .. 'LJPROF_LUA names the interpreter; the default is luajit, or else tarantool.',
    options = {'output', 'format', 'interval', 'clock', 'heap', 'every', 'jit'},
    most = math.huge,
    takes_script = true,
    perform = function(options, operands)
        if options.heap == 'native' then
            ensure_preload()
        end
        local script = operands[1]
        ---@type table<string, any>
        local output = console.choose_output(options)
        output.path, output.view = output.path and absolute(output.path) or '-', options.heap
        local chunk = console.check(loadfile(script ~= '-' and script or nil))
        rawset(_G, 'arg', {[-1] = arg[-1], [0] = script, unpack(operands, 2)})
        output.id = start(options).id
        console.check(core.save_at_end(output))
        return chunk(unpack(operands, 2))
    end,
}
