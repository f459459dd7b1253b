-- ljprof diff: how each function's share has changed between two profiles.
local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')
local json = require('ljprof.cli.json')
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
---@field error number the standard error of `change`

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
        if profiles.total(both[i]) == 0 then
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
        }
        return changes[#changes]
    end
    local total, base_total = profiles.total(profile), profiles.total(baseline)
    for _, row in ipairs(rows.by_code(profile, options)) do
        if row.self > 0 then
            by_text[row.text] = add(row)
            by_text[row.text].after = 100 * row.self / total
        end
    end
    local matches = matching.match_functions(baseline, profile)
    for _, row in ipairs(rows.by_code(baseline, options)) do
        if row.self > 0 then
            local is_lua = baseline.functions.kind[row.id] == profiles.LUA
            local text = not is_lua and row.text or profile.strings[profile.functions.name[matches[row.id]]]
            local change = by_text[text] or add(row)
            change.before = 100 * row.self / base_total
        end
    end
    local base_samples, samples = matching.count_samples(baseline), matching.count_samples(profile)
    local verdicts = matching.test_changes(changes, base_samples, samples)
    for i, each in ipairs(changes) do
        -- Rounded, so that a growth of exactly the limit is not over it.
        each.change, each.significant = math.floor((each.after - each.before) * 1e6 + 0.5) / 1e6, verdicts[i]
        each.error = math.sqrt(each.before * (100 - each.before) / base_samples
            + each.after * (100 - each.after) / samples)
    end
    table.sort(changes, function(a, b) return a.change > b.change or (a.change == b.change and a.text < b.text) end)
    return changes
end

---@param changes ljprof.cli.Change[]
---@param count number
---@return ljprof.cli.Change[] largest in either direction, in the order that they had
local function keep_largest(changes, count)
    local first, last = 1, #changes
    for _ = 1, math.min(count, #changes) do
        if changes[first].change >= -changes[last].change then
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
        ' before   after  change    function (* beyond chance)',
    }
    for _, each in ipairs(changes) do
        lines[#lines + 1] = ('%6.1f%% %6.1f%% %+7.1f %s  %s'):format(each.before, each.after, each.change,
            each.significant and '*' or ' ', each.text)
    end
    return console.plain(table.concat(lines, '\n')) .. '\n'
end

---Names each function that is over the limit.
---@param changes ljprof.cli.Change[]
---@param limit number
---@return integer status
local function judge(changes, limit)
    local status = 0
    for _, each in ipairs(changes) do
        -- A server that idles more has become faster.
        if each.change > limit and each.text ~= '[idle]' then
            -- Two runs always differ a little, and chance must not be what takes that over the limit.
            local is_sure = each.significant and each.change - each.error > limit
            status = is_sure and HAS_GROWN or status
            console.say((is_sure and '%s has grown by %.1f points, which is over %s'
                or 'warning: %s has grown by %.1f points, but that may be chance; more samples would tell')
                :format(each.text, each.change, limit))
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
lines or their install prefix have moved. Only a change beyond chance counts for --fail-over.]],
    options = {'fail-over', 'json', 'count', 'native', 'label', 'heap'},
    least = 2,
    most = 2,
    perform = function(options, operands)
        local limit = options['fail-over']
        if limit and limit < 0 then
            console.misuse(('option --fail-over is %s, but must be at least 0'):format(limit))
        end
        arguments.check_inputs(operands)
        console.die_on_interrupt()
        local baseline, profile = load_both(operands, options)
        local changes = compare(baseline, profile, options)
        local shown = keep_largest(changes, options.count or (options.json and #changes or COUNT_DEFAULT))
        local keys = {'name', 'file', 'line', 'before', 'after', 'change', 'significant'}
        local text = options.json and ('{"rows": %s}\n'):format(json.encode_rows(shown, keys))
            or format_table(shown, baseline, profile)
        console.finish(text, limit and judge(changes, limit))
    end,
}
