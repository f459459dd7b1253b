-- A database with one procedure. Prints where ljprof serves. With an argument, it is the clients of that one.
local database = require('database')
local fiber = require('fiber')

local CLIENTS, PAUSE_SECONDS = tonumber(os.getenv('LJPROF_CLIENTS')), 0.005

if arg[1] then
    local connection = database.connect()
    for _ = 1, CLIENTS do
        fiber.create(function()
            while pcall(connection.call, connection, 'page') do fiber.sleep(PAUSE_SECONDS) end
        end)
    end
    connection:wait_state({error = true, closed = true})
    os.exit(0)
end

database.start()
rawset(_G, 'page', require('application').load({sleep = fiber.sleep, spawn = fiber.create}, os.getenv))
print(os.getenv('LJPROF_UNPREPARED') and 'ready' or assert(require('ljprof').serve({port = 0})).url)
io.flush()
