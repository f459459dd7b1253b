-- ljprof view: serves the viewer on saved profiles.
local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local ffi = require('ffi')
local ljprof = require('ljprof')
local process = require('ljprof.cli.process')
local sources = require('ljprof.cli.sources')

ffi.cdef('int ljprof_pause(void) asm("pause");')

---@param path string
---@param options table<string, any>
---@return string|integer id as the viewer's address has it
local function open(path, options)
    if not sources.is_directory(path) then
        return console.check(core.keep_file({path = path})).id
    end
    local query = {dir = path}
    sources.choose_part(query, path, options)
    console.check(core.open_history(query))
    return 'history'
end

---@param paths string[] a profile, and perhaps its baseline
---@param options table<string, any>
---@return string view the end of the viewer's address
local function open_all(paths, options)
    local is_history, has_history_baseline = sources.is_directory(paths[1]), sources.is_directory(paths[2] or '')
    if is_history and has_history_baseline then
        console.misuse("only one of the two can be a history; save the other with 'ljprof convert'")
    end
    sources.choose_part({}, has_history_baseline and paths[2] or paths[1], options)
    -- The viewer shows the latest profile, so the baseline goes first.
    local settings = {paths[2] and 'base=' .. open(paths[2], options)}
    open(paths[1], options)
    settings[#settings + 1] = is_history and 'view=history' or nil
    return #settings > 0 and '#' .. table.concat(settings, '&') or ''
end

---@param options table<string, any>
---@return string view
local function watch(options)
    process.attach(options)
    console.check(ljprof.history.start({interval = options.interval, clock = options.clock}))
    return '#view=history'
end

---@type ljprof.cli.Command
return {
    usage = 'FILE [BASELINE]',
    summary = 'serve the viewer on a saved profile',
    details = 'Serves the flame graph of a saved profile, compared with a baseline if there is one, until Ctrl-C.\n'
        .. 'The directory of a history also has its figures of memory and its slow requests.\n'
        .. 'With --pid, it shows a history of that process, which grows while you watch.',
    options = {'port', 'from', 'to', 'interval', 'clock', unpack(process.OPTIONS)},
    most = 2,
    perform = function(options, operands)
        arguments.check_inputs(operands)
        local view = options.pid and watch(options) or open_all(operands, options)
        local server = console.check(ljprof.serve({port = options.port or 0}))
        io.stdout:write(server.url, '/', view, '\n')
        io.stdout:flush()
        console.say('open that address in a browser; Ctrl-C ends it')
        while true do
            ffi.C.ljprof_pause()
        end
    end,
}
