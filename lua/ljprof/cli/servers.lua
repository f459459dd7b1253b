-- Gets a profile from each of several running servers.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')
local curl = require('ljprof.cli.curl')

local SECONDS_DEFAULT, SERVER_SECONDS_DEFAULT, TIMEOUT_SECONDS, MESSAGE_MAX = 10, 30, 60, 1000
local SNAPSHOT_TIMEOUT_SECONDS = 600
--- A slow request's id begins with the pid of its worker.
local REQUESTS_PER_WORKER = 1e6

local servers = {}

--- For a command's list.
servers.OPTIONS = {'duration', 'interval', 'clock', 'from', 'to', 'heap', 'max-pause', 'parked', 'request', 'label',
    'worker', 'cacert', 'pid', 'children', 'threads'}

---@param word string
---@return boolean
function servers.is_address(word)
    return (word:find('^https?://') or word:find('^unix:') or word:find('^[^/]+:%d+$')) ~= nil
end

---@param word string
function servers.check_address(word)
    if not servers.is_address(word) then
        console.misuse(("'%s' is no address; give http://..., https://..., HOST:PORT or unix:PATH"):format(word))
    end
end

---A time of day is in the user's zone, so it is resolved here. A time before now is left to the server's clock.
---@param options table<string, any>
---@return table<string, number> from_and_to
function servers.choose_window(options)
    local window = {}
    for _, key in ipairs({'from', 'to'}) do
        window[key] = tonumber(options[key] or '') or options[key]
    end
    local from, to = console.check(core.check_query(window))
    for key, seconds in pairs({from = from, to = to}) do
        local text = window[key]
        if type(text) == 'string' then
            local ns = core.parse_duration({text = text})
            window[key] = ns and math.min(ns / 1e9, -0.001) or seconds
        end
    end
    window.to = options.to ~= 'now' and window.to or nil
    return window
end

---@param route string
---@param query table<string, string|number> whose values need no escaping
---@return string
function servers.with_query(route, query)
    local settings = {}
    for name, value in pairs(query) do
        settings[#settings + 1] = name .. '=' .. value
    end
    return route .. '?' .. table.concat(settings, '&')
end

---@param options table<string, any>
---@return string
local function choose_route(options)
    local is_past = options.from or options.to
    if (is_past or options.heap) and (options.duration or options.interval or options.clock) then
        console.misuse('--from, --to and --heap read what the server has kept, so they exclude -d, -i and --clock')
    elseif is_past and options.heap then
        console.misuse('option --heap excludes --from and --to')
    elseif (options.parked or options.request) and (is_past or options.heap or options.duration or options.interval
        or options.clock or (options.parked and options.request)) then
        console.misuse('--parked and --request exclude each other, and -d, -i, --clock, --from, --to and --heap')
    end
    ---@type string, table<string, any>
    local route, query = '/debug/pprof/profile', {interval = options.interval, clock = options.clock}
    if is_past then
        route, query = '/profile/history', servers.choose_window(options)
    elseif options.heap then
        route, query = '/profile/heap', {view = options.heap, max_pause = options['max-pause']}
    elseif options.parked then
        route = '/profile/parked'
    elseif options.request then
        route, query = '/profile/requests/download', {
            request = ('%.0f'):format(options.request), worker = math.floor(options.request / REQUESTS_PER_WORKER),
        }
    else
        query.seconds = options.duration or SECONDS_DEFAULT
    end
    query.worker = options.worker or query.worker
    query.format = 'pprof-timed'
    return servers.with_query(route, query)
end

---An address that names a route of its own is taken as it is.
---@param address string
---@param route string
---@return ljprof.cli.Download
local function locate(address, route)
    local socket = address:match('^unix:/*(/.*)') or address:match('^unix:(.+)')
    if socket then
        return {url = 'http://localhost' .. route, socket = socket}
    elseif not address:find('^https?://') then
        address = 'http://' .. address
    end
    local has_route = address:find('/debug/pprof/') or address:find('/profile/%a')
    return {url = has_route and address or address:gsub('#.*', ''):gsub('/+$', '') .. route}
end

---@param url string
---@return number seconds for which the server records before it answers
local function length_of(url)
    local is_scrape = url:find('/debug/pprof/profile', 1, true)
    return tonumber(url:match('[?&]seconds=([^&]*)') or is_scrape and SERVER_SECONDS_DEFAULT or 0) or 0
end

---@param seconds number
---@param count integer of servers
---@return fun(): boolean? on_wait
local function progress(seconds, count)
    if seconds == 0 then
        return function() end
    end
    local text = ('recording %s for %s s'):format(count == 1 and '1 server' or count .. ' servers', seconds)
    local began = os.time()
    core.catch_interrupt()
    if not console.is_terminal then
        console.say(text)
    end
    return function()
        if console.is_terminal then
            io.stderr:write(('\rljprof: %s: %d s left\27[K'):format(text, math.max(began + seconds - os.time(), 0)))
        end
        return core.is_interrupted()
    end
end

---@param download ljprof.cli.Download
---@return string? failure
local function explain(download)
    if download.failure or download.status == 200 then
        return download.failure
    end
    download.file:seek('set')
    local body = download.file:read(MESSAGE_MAX) or ''
    local message = body:match('"error": "(.*)"') or body:match('[^\r\n]*')
    local hint = download.status == 401 and ' (the command takes it from LJPROF_TOKEN)'
        or message:find('max_pause', 1, true) and ' (the command has --max-pause)' or ''
    return ('status %s: %s%s'):format(download.status, message, hint)
end

-- The files go when their downloads are collected.
local kept = {}

---Reports each server that fails, and exits if all do.
---@param addresses string[]
---@param options table<string, any>
---@param route? string by default, that of the profile which the options mean
---@return string[] paths, string[] names, boolean is_complete
function servers.fetch(addresses, options, route)
    local seconds = 0
    route = route or choose_route(options)
    local token = os.getenv('LJPROF_TOKEN')
    if token and token:find('%c') then
        console.misuse('LJPROF_TOKEN has a control character')
    end
    for i, address in ipairs(addresses) do
        servers.check_address(address)
        kept[i] = locate(address, route)
        seconds = math.max(seconds, length_of(kept[i].url))
    end
    local takes_snapshot = options.heap == 'retained' or options.snapshot
    local settings = {
        -- The server gives a snapshot a deadline of its own.
        seconds = seconds + (takes_snapshot and SNAPSHOT_TIMEOUT_SECONDS or TIMEOUT_SECONDS),
        cacert = options.cacert,
        token = token ~= '' and token or nil,
    }
    curl.fetch(kept, settings, progress(seconds, #addresses))
    io.stderr:write(console.is_terminal and '\r\27[K' or '')
    local paths, names = {}, {}
    for i, download in ipairs(kept) do
        -- A password in the address must reach neither a log nor the profile.
        local name, failure = addresses[i]:gsub('^(https?://)[^/]*@', '%1'), explain(download)
        if failure then
            console.say(name .. ': ' .. failure)
        else
            paths[#paths + 1], names[#names + 1] = download.path, name
        end
    end
    if #paths == 0 then
        os.exit(1)
    end
    return paths, names, #paths == #addresses
end

return servers
