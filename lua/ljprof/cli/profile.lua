-- Loads a profile from a file or a server, as the tables of module/analysis/format/columns.c.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local sources = require('ljprof.cli.sources')

---Each table is a list for each column. Ids run from 1, and a stack's caller is 0 or a lower id.
---@class ljprof.cli.Profile
---@field report ljprof.Report
---@field strings string[]
---@field functions {name: integer[], file: integer[], first_line: integer[], kind: integer[], role: integer[]}
---@field frames {function: integer[], line: integer[]}
---@field stacks {caller: integer[], frame: integer[], display: integer[]}
---@field samples {stack: integer[], count: number[], state: integer[], labels: integer[]}
---@field labels {rest: integer[], key: integer[], value: integer[]}

local profiles = {}

--- Of `enum function_kind`.
profiles.LUA = 0

---Exits on failure.
---@param source string a path or an address
---@param options table<string, any>
---@return ljprof.cli.Profile
function profiles.load(source, options)
    local query = {format = 'data', label = options.label, view = options.heap}
    console.check(core.check_query(query))
    local profile, report = console.check(core.load_profile(query, sources.gather({source}, options, query)))
    profile.report = report
    return profile
end

---@param profile ljprof.cli.Profile
---@param id integer of a function
---@return string name without the place
---@return string file
---@return integer first_line
function profiles.describe(profile, id)
    local functions = profile.functions
    local name, file = profile.strings[functions.name[id]], profile.strings[functions.file[id]]
    local line = functions.first_line[id]
    if functions.kind[id] == profiles.LUA then
        name = name:sub(1, -#(' (%s:%d)'):format(file, line) - 1)
    end
    return name, file, line
end

---A step of a retained path has its place or its holder added, since `[*]` alone says nothing.
---@param profile ljprof.cli.Profile
---@param id integer of a function
---@return string
function profiles.text_of(profile, id)
    local functions = profile.functions
    local name, file = profile.strings[functions.name[id]], profile.strings[functions.file[id]]
    if profile.report.view ~= 'retained' or file == '' or functions.kind[id] == profiles.LUA then
        return name
    end
    local line = functions.first_line[id]
    return line > 0 and ('%s (%s:%d)'):format(name, file, line) or ('%s (in %s)'):format(name, file)
end

---A leak is growth in bytes, whatever happens to the shares.
---@param report ljprof.Report
---@return boolean
function profiles.compares_bytes(report)
    return report.view == 'retained' or report.view == 'native'
end

---@param profile ljprof.cli.Profile
---@return number
function profiles.total(profile)
    local sum = 0
    for _, count in ipairs(profile.samples.count) do
        sum = sum + count
    end
    return sum
end

---@param report ljprof.Report
---@param count number
---@return string
function profiles.format_amount(report, count)
    if (report.unit == 'bytes' or profiles.compares_bytes(report)) and count < 2 ^ 10 then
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
function profiles.format_heading(report, sum)
    local amount = profiles.format_amount(report, sum)
    if report.view == 'retained' then
        return amount .. ' retained'
    elseif not report.type then
        local measure = report.view or ('of %s time'):format(report.clock == 'cpu' and 'CPU' or report.clock)
        return ('%s %s, %d samples'):format(amount, measure, report.samples)
    elseif report.interval or report.unit == 'bytes' then
        return ('%s of %s'):format(amount, report.type)
    elseif report.unit == 'count' then
        return ('%s %s'):format(amount, report.type)
    end
    return ('%s %s of %s'):format(amount, report.unit, report.type)
end

return profiles
