-- ljprof jit: what the compiler has given up on, the costliest first.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local servers = require('ljprof.cli.servers')
local sources = require('ljprof.cli.sources')

---@param source string a path or an address
---@param options table<string, any>
---@return string json, ljprof.JitReport
local function load_report(source, options)
    local wants_profile = options.duration or options.interval or options.from or options.to
    local input = {path = source}
    if servers.is_address(source) then
        local route = '/profile/jit' .. (options.worker and '?worker=' .. options.worker or '')
        local paths, names = servers.fetch({source}, options, not wants_profile and route or nil)
        -- The address may name a route of its own, so the answer tells what it is.
        local file = console.check(io.open(paths[1], 'rb'))
        input, source = {path = paths[1], is_json = file:read(1) == '{'}, names[1]
        file:close()
    elseif sources.is_directory(source) then
        console.fail(source .. ": a history has no report of the compiler; ask a server, or use 'ljprof run --jit'")
    elseif wants_profile or options.worker then
        console.misuse(('%s is a file, and its report was made when it was saved'):format(source))
    end
    local text, report = core.read_jit(input)
    if not text then
        console.fail(report:find(source, 1, true) == 1 and report or source .. ': ' .. report)
    end
    return text, report
end

---@param report ljprof.JitReport
---@return string
local function format_report(report)
    local lines = {('%d traces, %d flushes, %.2f s of CPU time'):format(report.traces, report.flushes,
        report.cpu_seconds)}
    for _, site in ipairs(report.sites) do
        lines[#lines + 1] = ('\n%6s  %s in %s (%s:%d)\n        %s%s\n        %s'):format(
            report.cpu_seconds > 0 and ('%.1f%%'):format(site.share) or '-', site.state, site['function'], site.file,
            site.line, site.reason, site.at and (' at %s:%d'):format(site.at.file, site.at.line) or '', site.advice)
    end
    if #report.sites == 0 then
        lines[2] = 'No site costs time worth telling.'
    end
    return console.plain(table.concat(lines, '\n')) .. '\n'
end

---@type ljprof.cli.Command
return {
    usage = '[--json] FILE|URL',
    summary = 'what is not compiled, and why',
    details = [[
Lists the loops and functions that the JIT compiler has given up on, by the CPU time that they cost. A FILE comes
from 'ljprof run --jit'. A server must have called ljprof.jit.start(); its sites are ranked by its history or
latest profile, or by the samples that -d or --from choose.]],
    options = {'json', 'duration', 'interval', 'from', 'to', 'worker', 'cacert'},
    perform = function(options, operands)
        local text, report = load_report(operands[1], options)
        console.warn(report --[[@as any]])
        console.finish(options.json and text .. '\n' or format_report(report))
    end,
}
