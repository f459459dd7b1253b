-- ljprof record: saves one profile of running servers.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local servers = require('ljprof.cli.servers')

---@type ljprof.cli.Command
return {
    usage = '[-d SECONDS] [-o FILE] URL...',
    summary = 'profile running servers; several are merged',
    details = [[
Profiles running servers at the same time, and saves the merged result. A URL is http://..., https://...,
HOST:PORT or unix:PATH. The token comes from LJPROF_TOKEN. If only some fail, the rest is saved, with status 1.]],
    options = {'output', 'format', unpack(servers.OPTIONS)},
    least = 1,
    perform = function(options, operands)
        local query = {path = options.output or 'profile.pb.gz', format = options.format, label = options.label}
        console.check(core.check_query(query))
        console.check_writable(query.path)
        console.die_on_interrupt()
        local paths, names, is_complete = servers.fetch(operands, options)
        local _, report = console.check(core.convert(query, paths, names))
        console.warn(report)
        console.say(('saved %d samples in %s'):format(report.samples, query.path))
        os.exit(is_complete and 0 or 1)
    end,
}
