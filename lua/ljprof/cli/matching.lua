-- Which functions of two profiles are the same, and whether a change is more than chance.
-- web/matching.js has the same rules.
local profiles = require('ljprof.cli.profile')

--- Namesakes with more possible pairs than this are paired in plain order.
local PAIRS_MAX = 250000
--- How often two profiles of the same work may show any change as real.
local FALSE_ALARM_RATE = 0.005
--- With fewer samples in both profiles together, no change can be told from chance.
local SAMPLES_MIN = 10
local PATH_DEPTH_MAX = 16

---A Lua function.
---@class ljprof.cli.Definition
---@field id integer
---@field name string without file, line or fingerprint
---@field code string the name with the fingerprint, which tells apart functions on one line
---@field file string
---@field line integer
---@field grade integer grows by one as its share of the profile doubles

local matching = {}

---@param items any[]
---@param key_of fun(item: any): string? nil leaves it out
---@return table<string, any[]>
local function group(items, key_of)
    local groups = {}
    for _, item in ipairs(items) do
        local key = key_of(item)
        if key then
            groups[key] = groups[key] or {}
            table.insert(groups[key], item)
        end
    end
    return groups
end

---@param profile ljprof.cli.Profile
---@return table<integer, number> weights by function
---@return number whole
local function weigh_functions(profile)
    local callers, totals, weights = profile.stacks.caller, {}, {}
    for stack = 0, #callers do
        totals[stack] = 0
    end
    for sample, stack in ipairs(profile.samples.stack) do
        totals[stack] = totals[stack] + profile.samples.count[sample]
    end
    for stack = #callers, 1, -1 do
        local id = profile.frames['function'][profile.stacks.frame[stack]]
        totals[callers[stack]] = totals[callers[stack]] + totals[stack]
        weights[id] = (weights[id] or 0) + totals[stack]
    end
    return weights, totals[0]
end

---@param profile ljprof.cli.Profile
---@return table<string, ljprof.cli.Definition[]> by_file in the order of their lines
local function list_definitions(profile)
    local weights, whole = weigh_functions(profile)
    local definitions = {}
    for id, kind in ipairs(profile.functions.kind) do
        if kind == profiles.LUA then
            local code, file, line = profiles.describe(profile, id)
            -- nginx names a block of its configuration after its line: content_by_lua(nginx.conf:42).
            local block, block_line = file:match('^(.*_by_lua.*):(%d+)%)$')
            local grade, part = 1, 1024 * (weights[id] or 0)
            while part > whole do
                grade, part = grade + 1, part / 2
            end
            definitions[#definitions + 1] = {
                id = id, code = code, grade = grade, name = code:gsub('~' .. ('[0-9a-f]'):rep(8) .. '$', ''),
                file = block and block .. ')' or file, line = line + tonumber(block_line or 0),
            }
        end
    end
    table.sort(definitions, function(a, b) return a.line < b.line or (a.line == b.line and a.id < b.id) end)
    return group(definitions, function(each) return each.file end)
end

---Pairs equal paths, and then those that alone end in the same names, the longest endings first.
---@param before table<string, any>
---@param after table<string, any>
---@return table<string, string> by_old_path
local function pair_files(before, after)
    local moved, taken = {}, {}
    ---@param files table<string, any>
    ---@param paired table<string, any>
    ---@param depth number
    ---@return table<string, string[]>
    local function group_by_ending(files, paired, depth)
        local paths = {}
        for path in pairs(files) do
            paths[#paths + 1] = not paired[path] and path or nil
        end
        return group(paths, function(path)
            local names = {}
            for name in (path .. '/'):gmatch('([^/]*)/') do
                names[#names + 1] = name
            end
            return table.concat(names, '/', math.max(#names - depth + 1, 1))
        end)
    end
    for depth = PATH_DEPTH_MAX + 1, 1, -1 do
        local length = depth > PATH_DEPTH_MAX and math.huge or depth
        local candidates = group_by_ending(after, taken, length)
        for ending, paths in pairs(group_by_ending(before, moved, length)) do
            local others = candidates[ending] or {}
            if #paths == 1 and #others == 1 then
                moved[paths[1]], taken[others[1]] = others[1], true
            end
        end
    end
    return moved
end

---Pairs namesakes in their order. A profile lacks those that got no sample, so some may have to be passed
---over: the best pairs are heavy in both profiles, and have moved as far as another pair of the file.
---@param before ljprof.cli.Definition[]
---@param after ljprof.cli.Definition[]
---@param moves table<integer, integer> by a number of lines, how many possible pairs are that far apart
---@param matches table<integer, integer>
local function align_namesakes(before, after, moves, matches)
    -- The best score for the namesakes from each two positions on.
    local best = {}
    for i = 1, #before + 1 do
        best[i] = {}
        for j = 1, #after + 1 do
            best[i][j] = 0
        end
    end
    ---@type fun(i: integer, j: integer): number
    local paired = function(i, j)
        local factor = moves[after[j].line - before[i].line] > 1 and 2 or 1
        return best[i + 1][j + 1] + math.min(before[i].grade, after[j].grade) * factor
    end
    for i = #before, 1, -1 do
        for j = #after, 1, -1 do
            best[i][j] = math.max(paired(i, j), best[i + 1][j], best[i][j + 1])
        end
    end
    local i, j = 1, 1
    while i <= #before and j <= #after do
        if best[i][j] == paired(i, j) then
            matches[before[i].id] = after[j].id
            i, j = i + 1, j + 1
        elseif best[i][j] == best[i + 1][j] then
            i = i + 1
        else
            j = j + 1
        end
    end
end

---@param before ljprof.cli.Definition[] of one file
---@param after ljprof.cli.Definition[]
---@param matches table<integer, integer>
local function match_file(before, after, matches)
    local taken = {}
    ---@param each ljprof.cli.Definition
    ---@return string?
    local function code_of(each)
        return each.code ~= each.name and each.code or nil
    end
    local same_code = group(after, code_of)
    for code, olds in pairs(group(before, code_of)) do
        local news = same_code[code] or {}
        if #olds == 1 and #news == 1 then
            matches[olds[1].id], taken[olds[1]], taken[news[1]] = news[1].id, true, true
        end
    end
    ---Stripped functions have no lines, and so no order.
    ---@param each ljprof.cli.Definition
    ---@return string?
    local function name_of(each)
        return not taken[each] and (each.line == 0 and each.code or each.name) or nil
    end
    local namesakes, groups, moves = group(after, name_of), {}, {[0] = 1}
    for name, olds in pairs(group(before, name_of)) do
        local news = namesakes[name] or {}
        if #olds * #news > PAIRS_MAX then
            for i = 1, math.min(#olds, #news) do
                matches[olds[i].id] = news[i].id
            end
        else
            groups[olds] = news
            for _, old in ipairs(olds) do
                for _, new in ipairs(news) do
                    moves[new.line - old.line] = (moves[new.line - old.line] or 0) + 1
                end
            end
        end
    end
    for olds, news in pairs(groups) do
        align_namesakes(olds, news, moves, matches)
    end
end

---Lua functions are matched by file and name, whatever their lines and install prefix; the others by name.
---@param baseline ljprof.cli.Profile
---@param profile ljprof.cli.Profile
---@return table<integer, integer> matches by the baseline's function, the profile's
function matching.match_functions(baseline, profile)
    local ids, matches = {}, {}
    for id, kind in ipairs(profile.functions.kind) do
        if kind ~= profiles.LUA then
            local text = profiles.text_of(profile, id)
            ids[text] = ids[text] or id
        end
    end
    for id in ipairs(baseline.functions.name) do
        matches[id] = ids[profiles.text_of(baseline, id)]
    end
    local before, after = list_definitions(baseline), list_definitions(profile)
    for old, moved in pairs(pair_files(before, after)) do
        match_file(before[old], after[moved], matches)
    end
    return matches
end

---How many independent samples a profile has.
---@param profile ljprof.cli.Profile
---@return number
function matching.count_samples(profile)
    local report, total = profile.report, profiles.total(profile)
    if report.every then
        return total / report.every
    end
    return math.min(report.unit and report.unit ~= 'count' and #profile.samples.count or report.samples, total)
end

---By an upper bound on both tails of the normal distribution.
---@param g number the square of a deviation, in standard errors
---@param compared integer how many functions had the chance
---@return boolean
local function is_rare(g, compared)
    return compared * math.exp(-g / 2) * math.sqrt(2 / (math.pi * g)) < FALSE_ALARM_RATE
end

---A G-test with Yates's correction. The more functions are compared, the more it asks of each.
---@param rows {before: number, after: number}[] shares in percent
---@param base_samples number
---@param samples number
---@return boolean[] is_beyond_chance by row
function matching.test_changes(rows, base_samples, samples)
    ---@type fun(row: {before: number, after: number}): number
    local count_both = function(row) return (row.before * base_samples + row.after * samples) / 100 end
    ---@type fun(expected: number, more: number): number
    local term = function(expected, more) return 2 * (expected + more) * math.log(1 + more / expected) end
    -- Percentages are rounded, and a whole count must not fall below a limit for that.
    local least, compared, verdicts = SAMPLES_MIN - 1e-9, 0, {}
    for _, row in ipairs(rows) do
        compared = compared + (count_both(row) >= least and 1 or 0)
    end
    for i, row in ipairs(rows) do
        local share = count_both(row) / (base_samples + samples)
        local excess = (row.after / 100 - share) * samples
        verdicts[i] = false
        if count_both(row) >= least and math.abs(excess) > 0.5 then
            local shift = excess - (excess > 0 and 0.5 or -0.5)
            local g = term(share * samples, shift) + term((1 - share) * samples, -shift)
                + term(share * base_samples, -shift) + term((1 - share) * base_samples, shift)
            verdicts[i] = is_rare(g, compared)
        end
    end
    return verdicts
end

---Sampled bytes have a variance of at most their number times the bytes between samples. Retained ones are exact.
---@param rows {before_bytes: number, after_bytes: number}[]
---@param base_report ljprof.Report
---@param report ljprof.Report
---@return boolean[] is_beyond_chance by row
---@return number[] errors the standard error of each growth
function matching.test_growth(rows, base_report, report)
    local is_exact, is_enough, compared, verdicts, errors = report.view == 'retained', {}, 0, {}, {}
    for i, row in ipairs(rows) do
        is_enough[i] = row.before_bytes / base_report.every + row.after_bytes / report.every >= SAMPLES_MIN
        compared = compared + (is_enough[i] and 1 or 0)
    end
    for i, row in ipairs(rows) do
        local growth = row.after_bytes - row.before_bytes
        errors[i] = is_exact and 0 or math.sqrt(row.before_bytes * base_report.every + row.after_bytes * report.every)
        verdicts[i] = growth ~= 0 and (is_exact or (is_enough[i] and is_rare((growth / errors[i]) ^ 2, compared)))
    end
    return verdicts, errors
end

---@param base_report ljprof.Report
---@param report ljprof.Report
---@return string? warning if their clocks differ
function matching.clock_warning(base_report, report)
    if base_report.view or report.view or not (base_report.clock and report.clock)
        or base_report.clock == report.clock then
        return nil
    end
    local names = {cpu = 'CPU', wall = 'wall', request = 'request'}
    return ('the clocks differ: the baseline is of %s time and the profile of %s time, so shares differ even for the '
        .. 'same work'):format(names[base_report.clock], names[report.clock])
end

return matching
