-- ljprof requests: the slow requests that a server has kept.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local servers = require('ljprof.cli.servers')
local sources = require('ljprof.cli.sources')

---@param labels table<string, string>
---@return string
local function format_labels(labels)
    local pairs_text = {}
    for key, value in pairs(labels) do
        pairs_text[#pairs_text + 1] = key .. ':' .. value
    end
    table.sort(pairs_text)
    return table.concat(pairs_text, ', ')
end

---@param path string
---@return string json
local function read_directory(path)
    local text, report = console.check(core.list_requests({path = path}))
    console.warn(report)
    return text
end

---@param list ljprof.SlowRequest[]
---@return string
local function format_table(list)
    local lines = {('%14s  %-20s %10s  %-7s  %s'):format('id', 'started', 'duration', 'state', 'labels')}
    for _, request in ipairs(list) do
        lines[#lines + 1] = ('%14.0f  %-20s %8.3f s  %-7s  %s'):format(request.id, request.started, request.duration,
            request.running and 'running' or 'ended', format_labels(request.labels))
    end
    return console.plain(table.concat(lines, '\n')) .. '\n'
end

---@type ljprof.cli.Command
return {
    usage = 'URL|DIRECTORY',
    summary = 'list slow requests',
    details = [[
Lists the slow requests that a server has kept since ljprof.requests.start(), the slowest first. To see where one
spent its time, pass its id to 'ljprof top --request' or 'ljprof record --request'.]],
    options = {'json', 'worker', 'cacert'},
    perform = function(options, operands)
        local route = '/profile/requests' .. (options.worker and '?worker=' .. options.worker or '')
        local text = sources.is_directory(operands[1]) and read_directory(operands[1])
            or assert(io.open(servers.fetch(operands, options, route)[1])):read('*a')
        local list = core.parse_json({text = text})
        if not list or not text:find('^%s*%[') then
            console.fail(operands[1] .. ': the answer is no list of requests')
        end
        console.finish(options.json and text or format_table(list))
    end,
}
