-- ljprof top: self and total time by function.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local servers = require('ljprof.cli.servers')

local COUNT_DEFAULT = 20

---@class ljprof.cli.Row
---@field name string
---@field self number
---@field total number
---@field line integer? the last one that counted for `total`, so that recursion counts once

---Compiled code is its function's own time.
---@param folded string
---@return ljprof.cli.Row[], number sum
local function sum_by_function(folded)
    local rows, by_name, sum, line = {}, {}, 0, 0
    for stack, digits in folded:gmatch('([^\n]+) (%d+)\n') do
        local count, innermost = tonumber(digits), nil
        sum, line = sum + count, line + 1
        for name in stack:gmatch('[^;]+') do
            if name ~= '[compiled]' or not innermost then
                if not by_name[name] then
                    rows[#rows + 1] = {name = name, self = 0, total = 0}
                    by_name[name] = rows[#rows]
                end
                innermost = by_name[name]
                innermost.total = innermost.total + (innermost.line ~= line and count or 0)
                innermost.line = line
            end
        end
        innermost.self = innermost.self + count
    end
    return rows, sum
end

---@param report ljprof.Report
---@param count number
---@return string
local function format_amount(report, count)
    if report.unit == 'bytes' and count < 2 ^ 10 then
        return ('%d B'):format(count)
    elseif report.view or report.unit == 'bytes' then
        return count < 2 ^ 20 and ('%.1f KiB'):format(count / 2 ^ 10) or ('%.1f MiB'):format(count / 2 ^ 20)
    elseif not report.interval then
        return ('%.0f'):format(count)
    end
    local ms = count * report.interval
    return ms < 1000 and ('%.4g ms'):format(ms) or ('%.2f s'):format(ms / 1000)
end

---@param report ljprof.Report
---@param sum number
---@return string
local function format_heading(report, sum)
    local amount = format_amount(report, sum)
    if not report.type then
        local measure = report.view or (report.clock == 'wall' and 'of wall time' or 'of CPU time')
        return ('%s %s, %d samples'):format(amount, measure, report.samples)
    elseif report.interval or report.unit == 'bytes' then
        return ('%s of %s'):format(amount, report.type)
    elseif report.unit == 'count' then
        return ('%s %s'):format(amount, report.type)
    end
    return ('%s %s of %s'):format(amount, report.unit, report.type)
end

---@param folded string
---@param report ljprof.Report
---@param options table<string, any>
---@return string
local function tabulate(folded, report, options)
    local rows, sum = sum_by_function(folded)
    local key = options.sort or 'self'
    table.sort(rows, function(a, b)
        if a[key] ~= b[key] then
            return a[key] > b[key]
        end
        return a.total > b.total or (a.total == b.total and a.name < b.name)
    end)
    local lines = {
        console.plain(format_heading(report, sum)),
        ('%11s %6s %11s %6s  %s'):format('self', '', 'total', '', 'function'),
    }
    for i = 1, math.min(options.count or COUNT_DEFAULT, #rows) do
        local row = rows[i]
        lines[#lines + 1] = ('%11s %5.1f%% %11s %5.1f%%  %s'):format(format_amount(report, row.self),
            100 * row.self / sum, format_amount(report, row.total), 100 * row.total / sum, console.plain(row.name))
    end
    return table.concat(lines, '\n') .. '\n'
end

---@type ljprof.cli.Command
return {
    usage = 'FILE|URL',
    summary = 'self and total time by function',
    details = "Lists the heaviest functions of a saved profile, or of a server as 'ljprof record' gets it.",
    options = {'count', 'sort', unpack(servers.OPTIONS)},
    least = 1,
    most = 1,
    perform = function(options, operands)
        local query = {format = 'folded', label = options.label, view = options.heap}
        if (options.count or 1) < 1 then
            console.misuse(('option --count is %s, but must be at least 1'):format(options.count))
        end
        console.check(core.check_query(query))
        console.die_on_interrupt()
        local paths, names = operands, nil
        if servers.is_address(operands[1]) then
            paths, names = servers.fetch(operands, options)
        elseif options.duration or options.interval or options.clock
            or options.from or options.to or options.worker then
            console.misuse(('%s is a file, and only --label and --heap choose a part of one'):format(operands[1]))
        end
        local folded, report = console.check(core.convert(query, paths, names))
        console.warn(report)
        console.finish(tabulate(folded, report, options))
    end,
}
