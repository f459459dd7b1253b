-- ljprof view: serves the viewer on saved profiles.
local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local ffi = require('ffi')
local ljprof = require('ljprof')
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

---@type ljprof.cli.Command
return {
    usage = 'FILE [BASELINE]',
    summary = 'serve the viewer on a saved profile',
    details = 'Serves the flame graph of a saved profile, compared with a baseline if there is one, until Ctrl-C.\n'
        .. 'The directory of a history also has its figures of memory and its slow requests.',
    options = {'port', 'from', 'to'},
    least = 1,
    most = 2,
    perform = function(options, operands)
        arguments.check_inputs(operands)
        console.die_on_interrupt()
                local is_history = sources.is_directory(operands[1])
        if is_history and sources.is_directory(operands[2] or '') then
            console.misuse("only one of the two can be a history; save the other with 'ljprof convert'")
        elseif not sources.is_directory(operands[2] or '') then
            sources.choose_part({}, operands[1], options)
        end
        -- The viewer shows the latest profile, so the baseline goes first.
        local baseline = operands[2] and 'base=' .. open(operands[2], options)
        open(operands[1], options)
        local server = console.check(ljprof.serve({port = options.port or 0}))
        local view = is_history and '#view=history' .. (baseline and '&' .. baseline or '') or baseline and '#' .. baseline
        io.stdout:write(server.url, '/', view or '', '\n')
io.stdout:flush()
        console.say('open that address in a browser; Ctrl-C ends it')
        while true do
            ffi.C.ljprof_pause()
        end
    end,
}
