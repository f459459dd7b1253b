-- ljprof convert: merges saved profiles into a file of any format.
local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local sources = require('ljprof.cli.sources')

---@type ljprof.cli.Command
return {
    usage = 'IN... OUT',
    summary = 'read pprof, sysprof or folded; write any format',
    details = [[
Merges pprof, sysprof and folded files, known by their content, into OUT. Its extension gives the format:
.pb.gz or .pprof, .bin, .folded or .txt, .speedscope.json, .html, .svg. An IN of - is standard input.
An OUT of - is standard output, by default as folded text. After a failure OUT is as it was.
An IN may also be the directory of a history.]],
    options = {'format', 'label', 'heap', 'from', 'to', 'worker', 'request'},
    least = 2,
    most = math.huge,
    perform = function(options, operands)
        local path = table.remove(operands)
        local query = {format = options.format, label = options.label, view = options.heap}
        if path == '-' then
            query.format = query.format or 'folded'
        else
            query.path = path
        end
        arguments.check_inputs(operands)
        for _, input in ipairs(operands) do
            sources.choose_part(query, input, options)
        end
        local result, report = console.check(core.convert(query, operands))
        console.warn(report)
        console.finish(path == '-' and result or '')
    end,
}
