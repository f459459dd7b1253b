-- The host's own engines start and stop on the VM's thread. A hook gets there
-- only when Lua code runs, so an idle Tarantool needs a fiber that waits.
local core = require('ljprof.core')
local fiber = require('fiber')
local socket = require('socket')

local vm_call_fiber = {}

-- Nothing ends a wait on a descriptor that the host has closed.
local RECHECK_SECONDS = 10

local is_started = false

local function serve_calls()
    fiber.name('ljprof')
    while true do
        local descriptor = core.vm_calls()
        if descriptor >= 0 then
            socket.iowait(descriptor, 'R', RECHECK_SECONDS)
        else
            fiber.sleep(RECHECK_SECONDS)
        end
    end
end

function vm_call_fiber.start()
    -- Without a database, a waiting fiber would keep the process from ending.
    local is_database = type(rawget(_G, 'box').cfg) ~= 'function'
    if is_database and not is_started then
        is_started = true
        -- Not fiber.create(): its switch would abort an open transaction.
        fiber.new(serve_calls)
    end
end

return vm_call_fiber
