-- ljprof top: self and total time by function, line or label.
local console = require('ljprof.cli.console')
local profiles = require('ljprof.cli.profile')
local rows = require('ljprof.cli.rows')
local servers = require('ljprof.cli.servers')

local COUNT_DEFAULT = 20

---@param profile ljprof.cli.Profile
---@param key string
local function check_label(profile, key)
    local keys, is_listed = {}, {}
    for _, id in ipairs(profile.labels.key) do
        local each = profile.strings[id]
        keys[#keys + 1], is_listed[each] = not is_listed[each] and each or nil, true
    end
    if not is_listed[key] then
        console.say(("warning: no sample has a label '%s'; %s"):format(key,
            #keys > 0 and 'the keys are ' .. table.concat(keys, ', ') or 'there are no labels'))
    end
end

---@param profile ljprof.cli.Profile
local function check_lines(profile)
    for _, line in ipairs(profile.frames.line) do
        if line > 0 then
            return
        end
    end
    console.say('warning: this profile has no current lines, so each row is a whole function')
end

---@param profile ljprof.cli.Profile
---@param options table<string, any>
---@return ljprof.cli.Row[]
local function list_heaviest(profile, options)
    local list = options.by and rows.by_label(profile, options.by) or rows.by_code(profile, options)
    local key = options.sort or 'self'
    table.sort(list, function(a, b)
        if a[key] ~= b[key] then
            return a[key] > b[key]
        end
        return a.total > b.total or (a.total == b.total and a.text < b.text)
    end)
    for i = #list, math.floor(options.count or (options.json and #list or COUNT_DEFAULT)) + 1, -1 do
        list[i] = nil
    end
    return list
end

---@param list ljprof.cli.Row[]
---@param report ljprof.Report
---@param sum number
---@param options table<string, any>
---@return string
local function format_table(list, report, sum, options)
    -- Scripts read the columns by their places.
    local is_retained = report.view == 'retained'
    local has_compiled = not is_retained and (options.compiled or console.prints_to_terminal)
    local has_waiting = report.clock == 'request'
    local lines = {
        profiles.format_heading(report, sum),
        ('%11s %6s %11s %6s  %s%s%s'):format('self', '', 'total', '', has_compiled and 'compiled  ' or '',
            has_waiting and '    running     waiting  ' or '',
            options.by or (is_retained and 'holder' or options.lines and 'line' or 'function')),
    }
    for _, row in ipairs(list) do
        local compiled = row.self > 0 and ('%7.1f%%  '):format(100 * row.compiled / row.self) or (' '):rep(10)
        local split = ('%11s %11s  '):format(
            profiles.format_amount(report, row.self - row.waiting), profiles.format_amount(report, row.waiting))
        lines[#lines + 1] = ('%11s %5.1f%% %11s %5.1f%%  %s%s%s'):format(
            profiles.format_amount(report, row.self), 100 * row.self / sum,
            profiles.format_amount(report, row.total), 100 * row.total / sum, has_compiled and compiled or '',
            has_waiting and split or '', row.text)
    end
    return console.plain(table.concat(lines, '\n')) .. '\n'
end

---@param list ljprof.cli.Row[]
---@param report ljprof.Report
---@param sum number
---@return string
local function format_json(list, report, sum)
    local shares = {}
    for i, row in ipairs(list) do
        shares[i] = {
            name = row.name, file = row.file, line = row.line, self = 100 * row.self / sum,
            total = 100 * row.total / sum, compiled = row.self > 0 and 100 * row.compiled / row.self or 0,
            waiting = row.self > 0 and 100 * row.waiting / row.self or 0,
        }
    end
    local keys = {'name', 'file', 'line', 'self', 'total', 'compiled', report.clock == 'request' and 'waiting' or nil}
    local unit, total = report.unit or 'bytes', sum
    if report.interval then
        unit, total = 'seconds', sum * report.interval / 1000
    end
    return ('{"unit": %s, "total": %s, "rows": %s}\n'):format(console.to_json(unit), console.to_json(total),
        console.to_json_rows(shares, keys))
end

---@type ljprof.cli.Command
return {
    usage = 'FILE|URL',
    summary = 'self and total time by function',
    details = [[
Lists the heaviest functions of a saved profile, or of a server as 'ljprof record' gets it. Start-up frames are
left out, and the VM's internals count for the function that caused them. A FILE of - is standard input.]],
    options = {'count', 'sort', 'native', 'lines', 'by', 'compiled', 'json', unpack(servers.OPTIONS)},
    perform = function(options, operands)
        if options.by and options.lines then
            console.misuse('option --by excludes --lines')
        end
        local profile = profiles.load(operands[1], options)
        local sum = profiles.total(profile)
        console.warn(profile.report)
        if options.by then
            check_label(profile, options.by)
        elseif options.lines and sum > 0 then
            check_lines(profile)
        end
        local list = list_heaviest(profile, options)
        console.finish(options.json and format_json(list, profile.report, sum)
            or format_table(list, profile.report, sum, options))
    end,
}
