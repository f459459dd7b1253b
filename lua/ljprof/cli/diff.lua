-- ljprof diff: how each function's share has changed between two profiles.
local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')
local matching = require('ljprof.cli.matching')
local profiles = require('ljprof.cli.profile')
local rows = require('ljprof.cli.rows')

local COUNT_DEFAULT, HAS_GROWN = 20, 3

---@class ljprof.cli.Change
---@field text string
---@field name string
---@field file string
---@field line integer
---@field before number self share in percent
---@field after number
---@field change number
---@field significant boolean
---@field before_bytes number self; of memory only
---@field after_bytes number
---@field change_bytes number
---@field growth number what is sorted and judged: `change`, or else `change_bytes` in percent of the whole baseline
---@field error number the standard error of `growth`

---@param report ljprof.Report
---@return string
local function describe_measure(report)
    return report.type or (report.view and report.view .. ' memory') or 'time'
end

---@param sources string[]
---@param options table<string, any>
---@return ljprof.cli.Profile baseline, ljprof.cli.Profile profile
local function load_both(sources, options)
    local both = {}
    for i, source in ipairs(sources) do
        both[i] = profiles.load(source, options)
        -- A password in an address must not reach a log.
        local name = source:gsub('^(https?://)[^/]*@', '%1')
        console.warn(both[i].report, name)
        -- A leak may well begin at no bytes.
        if profiles.total(both[i]) == 0 and not profiles.compares_bytes(both[i].report) then
            console.fail(name .. ': there are no samples to compare')
        end
    end
    local before, after = describe_measure(both[1].report), describe_measure(both[2].report)
    if before ~= after then
        console.fail(('a profile of %s cannot be compared with one of %s'):format(before, after))
    end
    local warning = matching.clock_warning(both[1].report, both[2].report)
    if warning then
        console.say('warning: ' .. warning)
    end
    return both[1], both[2]
end

---@param changes ljprof.cli.Change[]
---@param baseline ljprof.cli.Profile
---@param profile ljprof.cli.Profile
local function judge_by_bytes(changes, baseline, profile)
    local verdicts, errors = matching.test_growth(changes, baseline.report, profile.report)
    local percent = math.max(profiles.total(baseline), 1) / 100
    for i, each in ipairs(changes) do
        each.significant, each.growth, each.error = verdicts[i], each.change_bytes / percent, errors[i] / percent
    end
end

---@param baseline ljprof.cli.Profile
---@param profile ljprof.cli.Profile
---@param options table<string, any>
---@return ljprof.cli.Change[] changes the largest growth first
local function compare(baseline, profile, options)
    local changes, by_text = {}, {}
    ---@param row ljprof.cli.Row
    ---@return ljprof.cli.Change
    local function add(row)
        changes[#changes + 1] = {
            text = row.text, name = row.name, file = row.file, line = row.line, before = 0, after = 0,
            before_bytes = 0, after_bytes = 0,
        }
        return changes[#changes]
    end
    local total, base_total = profiles.total(profile), profiles.total(baseline)
    for _, row in ipairs(rows.by_code(profile, options)) do
        if row.self > 0 then
            by_text[row.text] = add(row)
            by_text[row.text].after, by_text[row.text].after_bytes = 100 * row.self / total, row.self
        end
    end
    local matches = matching.match_functions(baseline, profile)
    for _, row in ipairs(rows.by_code(baseline, options)) do
        if row.self > 0 then
            local is_lua = baseline.functions.kind[row.id] == profiles.LUA
            local text = not is_lua and row.text or matches[row.id] and profiles.text_of(profile, matches[row.id])
            local change = by_text[text] or add(row)
            change.before, change.before_bytes = 100 * row.self / base_total, row.self
        end
    end
    local base_samples, samples = matching.count_samples(baseline), matching.count_samples(profile)
    local verdicts = matching.test_changes(changes, base_samples, samples)
    for i, each in ipairs(changes) do
        -- Rounded, so that a growth of exactly the limit is not over it.
        each.change, each.significant = math.floor((each.after - each.before) * 1e6 + 0.5) / 1e6, verdicts[i]
        each.error = math.sqrt(each.before * (100 - each.before) / base_samples
            + each.after * (100 - each.after) / samples)
        each.growth, each.change_bytes = each.change, each.after_bytes - each.before_bytes
    end
    if profiles.compares_bytes(profile.report) then
        judge_by_bytes(changes, baseline, profile)
    end
    table.sort(changes, function(a, b) return a.growth > b.growth or (a.growth == b.growth and a.text < b.text) end)
    return changes
end

---@param changes ljprof.cli.Change[]
---@param count number
---@return ljprof.cli.Change[] largest in either direction, in the order that they had
local function keep_largest(changes, count)
    local first, last = 1, #changes
    for _ = 1, math.min(count, #changes) do
        if changes[first].growth >= -changes[last].growth then
            first = first + 1
        else
            last = last - 1
        end
    end
    local kept = {}
    for i, each in ipairs(changes) do
        kept[#kept + 1] = (i < first or i > last) and each or nil
    end
    return kept
end

---@param changes ljprof.cli.Change[]
---@param baseline ljprof.cli.Profile
---@param profile ljprof.cli.Profile
---@return string
local function format_table(changes, baseline, profile)
    local lines = {
        'before: ' .. profiles.format_heading(baseline.report, profiles.total(baseline)),
        'after:  ' .. profiles.format_heading(profile.report, profiles.total(profile)),
    }
    local report = profile.report
    local in_bytes, is_exact = profiles.compares_bytes(report), report.view == 'retained'
    local layout = in_bytes and '%11s %11s %11s %s  %s' or '%7s %7s %7s %s  %s'
    lines[3] = layout:format('before', 'after', 'change', ' ', is_exact and 'holder' or 'function (* beyond chance)')
    for _, each in ipairs(changes) do
        local before, after = ('%.1f%%'):format(each.before), ('%.1f%%'):format(each.after)
        local change = ('%+.1f'):format(each.change)
        if in_bytes then
            before = profiles.format_amount(report, each.before_bytes)
            after = profiles.format_amount(report, each.after_bytes)
            change = (each.change_bytes < 0 and '-' or '+')
                .. profiles.format_amount(report, math.abs(each.change_bytes))
        end
        lines[#lines + 1] = layout:format(before, after, change, each.significant and not is_exact and '*' or ' ',
            each.text)
    end
    return console.plain(table.concat(lines, '\n')) .. '\n'
end

---Names each function that is over the limit.
---@param changes ljprof.cli.Change[]
---@param limit number
---@param unit string
---@return integer status
local function judge(changes, limit, unit)
    local status = 0
    for _, each in ipairs(changes) do
        -- A server that idles more has become faster.
        if each.growth > limit and each.text ~= '[idle]' then
            -- Two runs always differ a little, and chance must not be what takes that over the limit.
            local is_sure = each.significant and each.growth - each.error > limit
            status = is_sure and HAS_GROWN or status
            console.say((is_sure and '%s has grown by %.1f%s, which is over %s'
                or 'warning: %s has grown by %.1f%s, but that may be chance; more samples would tell')
                :format(each.text, each.growth, unit, limit))
        end
    end
    return status
end

---@type ljprof.cli.Command
return {
    usage = '[--fail-over POINTS] BEFORE AFTER',
    summary = "how each function's share has changed",
    details = [[
Compares the functions' self shares in two profiles, as 'ljprof top' gives them. Functions are matched even if their
lines or their install prefix have moved. Only a change beyond chance counts for --fail-over.
Retained and native memory are compared in bytes, and POINTS is then a percentage of the baseline's total.]],
    options = {'fail-over', 'json', 'count', 'native', 'label', 'from', 'to', 'heap', 'max-pause'},
    least = 2,
    most = 2,
    perform = function(options, operands)
        local limit = options['fail-over']
        if limit and limit < 0 then
            console.misuse(('option --fail-over is %s, but must be at least 0'):format(limit))
        end
        arguments.check_inputs(operands)
        local baseline, profile = load_both(operands, options)
        local changes = compare(baseline, profile, options)
        local shown = keep_largest(changes, options.count or (options.json and #changes or COUNT_DEFAULT))
        local keys = {'name', 'file', 'line', 'before', 'after', 'change', 'significant'}
        local in_bytes = profiles.compares_bytes(profile.report)
        for _, key in ipairs(in_bytes and {'before_bytes', 'after_bytes', 'change_bytes'} or {}) do
            keys[#keys + 1] = key
        end
        local text = options.json and ('{"rows": %s}\n'):format(console.to_json_rows(shown, keys))
            or format_table(shown, baseline, profile)
        console.finish(text, limit and judge(changes, limit, in_bytes and '% of the baseline' or ' points'))
    end,
}
