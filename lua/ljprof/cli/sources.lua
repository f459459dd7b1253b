-- What an operand names: a server, a process, the directory of a history, or a file.
local console = require('ljprof.cli.console')
local process = require('ljprof.cli.process')
local servers = require('ljprof.cli.servers')

local sources = {}

---@param path string
---@return boolean
function sources.is_directory(path)
    local inside = path ~= '' and io.open(path .. '/.')
    return inside and inside:close() or false
end

---Adds the options that choose a part of a history's directory to a query.
---@param query table<string, any>
---@param path string
---@param options table<string, any>
function sources.choose_part(query, path, options)
    local is_live = options.duration or options.interval or options.clock or options.parked
    if not sources.is_directory(path) then
        if is_live or options.from or options.to or options.worker or options.request then
            console.misuse(('%s is a file, and only --label and --heap choose a part of one'):format(path))
        end
    elseif is_live or options.heap or (options.worker and options.label) then
        console.misuse(('%s is a history, so choose a part with --from, --to, --request, and --label or --worker')
            :format(path))
    end
    query.from, query.to = tonumber(options.from or '') or options.from, tonumber(options.to or '') or options.to
    query.request = options.request
    query.label = options.worker and ('worker:%d'):format(options.worker) or query.label
end

---Exits if no operand gives a profile.
---@param operands string[] addresses, or else paths
---@param options table<string, any>
---@param query table<string, any> for core.convert()
---@return string[] paths, string[]? names, boolean is_complete
function sources.gather(operands, options, query)
    if options.pid then
        return {process.fetch(options)}, nil, true
    elseif servers.is_address(operands[1]) then
        return servers.fetch(operands, options)
    end
    for _, path in ipairs(operands) do
        sources.choose_part(query, path, options)
    end
    return operands, nil, true
end

return sources
