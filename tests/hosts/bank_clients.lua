-- Calls bank.lua over net.box for arg[1] seconds. Prints the transfers made, and the failures.
local fiber = require('fiber')
local net_box = require('net.box')

local CLIENTS, PAUSE_SECONDS, TIMEOUT_SECONDS = 8, 0.05, 30

local deadline = fiber.clock() + tonumber(arg[1])
local failed = 0

local function call(connection, name)
    return connection:call(name, {}, {timeout = TIMEOUT_SECONDS})
end

local function visit(connection)
    call(connection, 'bank.transfer')
    assert(connection.space.accounts:get(1)[1] == 1)
    assert(call(connection, 'bank.is_balanced'), 'money was lost')
end

local function connect()
    return net_box.connect('unix/:./bank.sock')
end

local finished = fiber.channel(CLIENTS)
for _ = 1, CLIENTS do
    fiber.create(function()
        local connection = connect()
        while fiber.clock() < deadline do
            local ok, problem = pcall(visit, connection)
            if not ok then
                failed = failed + 1
                io.stderr:write(tostring(problem), '\n')
            end
            fiber.sleep(PAUSE_SECONDS)
        end
        finished:put(true)
    end)
end
for _ = 1, CLIENTS do
    finished:get()
end
local transfers, failed_in_bank = call(connect(), 'bank.counts')
print(transfers .. ' ' .. failed + failed_in_bank)
os.exit(0)
