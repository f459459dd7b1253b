-- ljprof stack: what a process or a server is doing now.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local process = require('ljprof.cli.process')
local servers = require('ljprof.cli.servers')

---@type ljprof.cli.Command
return {
    usage = 'URL|--pid PID',
    summary = 'what it is doing now',
    details = 'Prints the Lua and C frames that are running or blocked at this moment, the innermost first.',
    options = {'json', 'worker', 'cacert', unpack(process.OPTIONS)},
    perform = function(options, operands)
        if options.pid then
            process.attach(options)
            console.finish(console.check(core.process_stacks({json = options.json})))
        end
        local route = ('/profile/stack?format=%s%s'):format(options.json and 'json' or 'text',
            options.worker and '&worker=' .. options.worker or '')
        console.finish(assert(io.open(servers.fetch(operands, options, route)[1])):read('*a'))
    end,
}
