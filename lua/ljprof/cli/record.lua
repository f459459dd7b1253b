-- ljprof record: saves one profile of running servers.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local servers = require('ljprof.cli.servers')
local sources = require('ljprof.cli.sources')

---@type ljprof.cli.Command
return {
    usage = '[-d SECONDS] [-o FILE] URL...',
    summary = 'profile running servers; several are merged',
    details = [[
Profiles running servers at the same time, and saves the merged result. A URL is http://..., https://...,
HOST:PORT or unix:PATH. The token comes from LJPROF_TOKEN. If only some fail, the rest is saved, with status 1.]],
    options = {'output', 'format', unpack(servers.OPTIONS)},
    most = math.huge,
    perform = function(options, operands)
        ---@type table<string, any>
        local query = console.choose_output(options)
        query.label = options.label
        console.check(core.check_query(query))
        if not options.pid and not sources.is_directory(operands[1]) then
            servers.check_address(operands[1])
        end
        local paths, names, is_complete = sources.gather(operands, options, query)
        local result, report = console.check(core.convert(query, paths, names))
        console.warn(report)
        local what = report.view == 'retained' and 'a snapshot' or ('%d samples'):format(report.samples)
        console.say(('saved %s in %s'):format(what, query.path or 'standard output'))
        console.finish(query.path and '' or result, is_complete and 0 or 1)
    end,
}
