-- A role for Tarantool 3. Its configuration is the options of ljprof.serve(), with `history`,
-- `heap`, `requests` and `jit`, each either true or the options of its start(), and `token_env`.
local core = require('ljprof.core')
local ljprof = require('ljprof')

---@class ljprof.role.Part
---@field name string
---@field check fun(options: table): true?, string?
---@field start fun(options: table): any, string?
---@field stop fun()
---@field applied? table the options with which the role has started it

---@type ljprof.Server?
local server

---@type ljprof.role.Part[]
local PARTS = {}
for _, kind in ipairs(core.kinds) do
    if kind.name and kind.starts then
        local calls = ljprof[kind.name]
        PARTS[#PARTS + 1] = {name = kind.name, check = kind.check, start = calls.start, stop = calls.stop}
    end
end
PARTS[#PARTS + 1] = {
    name = 'serve',
    check = core.check_serve,
    start = function(options)
        local message
        server, message = ljprof.serve(options)
        return server, message
    end,
    stop = function()
        if server then
            server:close()
        end
    end,
}

---YAML's null comes as box.NULL, which equals nil but is not absent.
---@param value any
---@return any
local function copy_without_nulls(value)
    if value == nil then
        return nil
    elseif type(value) ~= 'table' then
        return value
    end
    local copy = {}
    for key, item in pairs(value) do
        copy[key] = copy_without_nulls(item)
    end
    return copy
end

---@param a any
---@param b any
---@return boolean
local function is_same(a, b)
    if type(a) ~= 'table' or type(b) ~= 'table' then
        return a == b
    end
    for key in pairs(b) do
        if a[key] == nil then
            return false
        end
    end
    for key, item in pairs(a) do
        if not is_same(item, b[key]) then
            return false
        end
    end
    return true
end

---@param message string?
local function refuse(message)
    error('roles.ljprof: ' .. tostring(message), 0)
end

---Turns `token_env`, the name of a variable, into `token`.
---@param serve table
local function resolve_token(serve)
    local name = serve.token_env
    -- Where Tarantool leaves a template as it is, anybody could guess it.
    if type(serve.token) == 'string' and serve.token:find('{{%s*context%.') then
        refuse("option 'token' has a template that Tarantool has not filled in; use 'token_file' or 'token_env'")
    elseif name == nil then
        return
    elseif serve.token ~= nil or serve.token_file ~= nil then
        refuse("option 'token_env' excludes 'token' and 'token_file'")
    end
    serve.token, serve.token_env = type(name) == 'string' and os.getenv(name), nil
    if not serve.token or serve.token == '' then
        refuse("option 'token_env' must name an environment variable that is set and not empty")
    end
end

---@param config any
---@return table<string, table?> options by the name of a part
local function split(config)
    local serve = copy_without_nulls(config)
    if serve == nil then
        serve = {}
    elseif type(serve) ~= 'table' then
        refuse('the configuration must be a map of options, not a ' .. type(serve))
    end
    resolve_token(serve)
    local parts = {serve = serve}
    for _, part in ipairs(PARTS) do
        if part.name ~= 'serve' then
            parts[part.name], serve[part.name] = serve[part.name], nil
        end
    end
    for _, part in ipairs(PARTS) do
        local options = parts[part.name] == true and {} or parts[part.name] or nil
        local is_valid, message = part.check(options)
        if not is_valid then
            refuse((part.name ~= 'serve' and part.name .. ': ' or '') .. message)
        end
        parts[part.name] = options
    end
    return parts
end

---@param part ljprof.role.Part
---@param options table? nil stops it
local function change(part, options)
    local previous = part.applied
    if is_same(previous, options) then
        return
    end
    if previous then
        part.stop()
    end
    part.applied = nil
    if options then
        local is_started, message = part.start(options)
        if not is_started then
            -- A port that is taken must not cost the one that worked.
            part.applied = previous and part.start(previous) and previous or nil
            refuse(message)
        end
    end
    part.applied = options
end

local role = {}

---@param config any
function role.validate(config)
    split(config)
end

---@param config any
function role.apply(config)
    local wanted = split(config)
    for _, part in ipairs(PARTS) do
        change(part, wanted[part.name])
    end
end

function role.stop()
    for _, part in ipairs(PARTS) do
        change(part, nil)
    end
end

return role
