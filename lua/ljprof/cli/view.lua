-- ljprof view: serves the viewer on saved profiles.
local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local ffi = require('ffi')
local ljprof = require('ljprof')

ffi.cdef('int ljprof_pause(void) asm("pause");')

---@type ljprof.cli.Command
return {
    usage = 'FILE [BASELINE]',
    summary = 'serve the viewer on a saved profile',
    details = 'Serves the flame graph of a saved profile, compared with a baseline if there is one, until Ctrl-C.',
    options = {'port'},
    least = 1,
    most = 2,
    perform = function(options, operands)
        arguments.check_inputs(operands)
        console.die_on_interrupt()
        -- The viewer shows the latest profile, so the baseline goes first.
        local baseline = operands[2] and console.check(core.keep_file({path = operands[2]}))
        console.check(core.keep_file({path = operands[1]}))
        local server = console.check(ljprof.serve({port = options.port or 0}))
        io.stdout:write(server.url, baseline and '/#base=' .. baseline.id or '/', '\n')
        io.stdout:flush()
        console.say('open that address in a browser; Ctrl-C ends it')
        while true do
            ffi.C.ljprof_pause()
        end
    end,
}
