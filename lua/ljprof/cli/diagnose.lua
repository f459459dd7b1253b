-- ljprof diagnose: what is wrong, at which line, and what to try.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local process = require('ljprof.cli.process')
local servers = require('ljprof.cli.servers')
local sources = require('ljprof.cli.sources')

local SECONDS_DEFAULT, WIDTH = 10, 100

---@class ljprof.cli.Diagnosis
---@field findings {kind: string, summary: string, advice: string, evidence: string}[]
---@field not_checked string[]
---@field warnings string[]
---@field seconds number
---@field busy number

---@param address string
---@param options table<string, any>
---@return string json, string? viewer
local function ask_server(address, options)
    local is_past = options.from or options.to
    if is_past and (options.duration or options.snapshot) then
        console.misuse('--from and --to read what the server has kept, so they exclude -d and --snapshot')
    end
    local query = is_past and servers.choose_window(options) or {
        seconds = options.duration or SECONDS_DEFAULT, snapshot = options.snapshot and 1,
        max_pause = options['max-pause'],
    }
    query.worker = options.worker
    local paths, names = servers.fetch({address}, options, servers.with_query('/profile/diagnosis', query))
    local viewer = not address:find('^unix:') and (names[1]:find('^https?://') and '' or 'http://')
        .. names[1]:gsub('#.*', ''):gsub('/profile/%a.*', ''):gsub('/+$', '')
    return assert(io.open(paths[1])):read('*a'), viewer or nil
end

---@param path string
---@param options table<string, any>
---@return string json
local function read_saved(path, options)
    local query = {dir = path}
    if options.worker then
        console.misuse('option --worker needs a server')
    end
    sources.choose_part(query, path, options)
    if not sources.is_directory(path) then
        return (console.check(core.diagnose({id = console.check(core.keep_file({path = path})).id})))
    end
    console.check(core.open_history(query))
    return (console.check(core.diagnose({from = query.from or 1, to = query.to})))
end

---@param options table<string, any>
---@return string json
local function watch_process(options)
    local seconds = options.duration or SECONDS_DEFAULT
    process.attach(options)
    core.catch_interrupt()
    console.say(('watching process %d for %s s'):format(options.pid, seconds))
    return (console.check(core.diagnose({seconds = seconds})))
end

---@param lead string of the first line; the others are indented as far
---@param text string
---@return string
local function wrap(lead, text)
    local lines = {lead}
    for word in text:gmatch('%S+') do
        if #lines[#lines] > #lead and #lines[#lines] + #word >= WIDTH then
            lines[#lines + 1] = (' '):rep(#lead)
        end
        lines[#lines] = lines[#lines] .. ' ' .. word
    end
    return table.concat(lines, '\n')
end

---@param diagnosis ljprof.cli.Diagnosis
---@param viewer string? the address that evidence is relative to
---@return string
local function format_diagnosis(diagnosis, viewer)
    local blocks = {}
    for i, finding in ipairs(diagnosis.findings) do
        blocks[i] = wrap(('%d.'):format(i), finding.kind .. ': ' .. finding.summary) .. '\n'
            .. wrap('  ', 'Try: ' .. finding.advice) .. (viewer and '\n   See: ' .. viewer .. finding.evidence or '')
    end
    blocks[1] = blocks[1] or ('No finding in %.1f s. The busiest Lua thread ran for %.0f%% of that time.')
        :format(diagnosis.seconds, diagnosis.busy)
    local gaps = {'Not checked:'}
    for _, gap in ipairs(diagnosis.not_checked) do
        gaps[#gaps + 1] = wrap(' -', gap)
    end
    blocks[#blocks + 1] = gaps[2] and table.concat(gaps, '\n')
    return console.plain(table.concat(blocks, '\n\n')) .. '\n'
end

---@type ljprof.cli.Command
return {
    usage = '[-d SECONDS] [--json] URL|FILE',
    summary = 'what is wrong, at which line, and what to try',
    details = [[
Watches a server for some seconds, and lists what costs most, the worst first. It also reads a saved profile, a
part of a history, or with --pid a process that has not loaded ljprof, and says what it cannot check in those.]],
    options = {'duration', 'json', 'snapshot', 'max-pause', 'from', 'to', 'worker', 'cacert', unpack(process.OPTIONS)},
    perform = function(options, operands)
        local text, viewer
        if not options.pid and servers.is_address(operands[1]) then
            text, viewer = ask_server(operands[1], options)
        elseif options.snapshot then
            console.misuse('option --snapshot needs a server that has loaded ljprof')
        else
            text = options.pid and watch_process(options) or read_saved(operands[1], options)
        end
        local diagnosis = core.parse_json({text = text})
        if not diagnosis or not diagnosis.findings then
            console.fail(operands[1] .. ': the answer is no diagnosis')
        end
        console.warn(diagnosis --[[@as any]])
        console.finish(options.json and text or format_diagnosis(diagnosis, viewer))
    end,
}
