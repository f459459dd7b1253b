-- Serves ljprof from an nginx worker, and hands the port on at a reload.

local ljprof = require('ljprof')

local EADDRINUSE = 98
local RETRY_SECONDS, WARN_AT_ATTEMPT = 0.1, 50
local DAY_SECONDS = 24 * 3600

local worker_port = {}

---nginx fires all timers early when a worker begins to shut down.
---@param server ljprof.Server
local function close_at_shutdown(server)
    ngx.timer.every(DAY_SECONDS, function(is_shutting_down)
        if is_shutting_down then
            server:close()
        end
    end)
end

---@param is_shutting_down boolean
---@param port integer
---@param attempt integer
local function try_to_serve(is_shutting_down, port, attempt)
    if is_shutting_down then
        return
    end
    local server, message, errno = ljprof.serve({port = port})
    if server then
        close_at_shutdown(server)
        return
    end
    if errno ~= EADDRINUSE or attempt == WARN_AT_ATTEMPT then
        ngx.log(ngx.WARN, 'ljprof: ', message)
    end
    -- A reload starts the new workers before it stops the old ones.
    if errno == EADDRINUSE then
        ngx.timer.at(RETRY_SECONDS, try_to_serve, port, attempt + 1)
    end
end

---Call from init_worker_by_lua.
---@param port integer
function worker_port.serve(port)
    try_to_serve(false, port, 1)
end

return worker_port
