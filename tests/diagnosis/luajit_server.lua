-- An event loop of coroutines, some of which are its own clients. Prints where ljprof serves.
local application = require('application')
local ffi = require('ffi')

ffi.cdef('int poll(void *descriptors, unsigned long count, int ms);')

local CLIENTS, PAUSE_SECONDS = tonumber(os.getenv('LJPROF_CLIENTS')), 0.005
local ljprof = not os.getenv('LJPROF_UNPREPARED') and require('ljprof')

local tasks = {}

local function spawn(body)
    tasks[#tasks + 1] = {resume = coroutine.wrap(body), due = 0}
end

local handle = application.load({sleep = coroutine.yield, spawn = spawn}, os.getenv)

for _ = 1, CLIENTS do
    spawn(function()
        while true do
            if ljprof then ljprof.with_labels({route = 'page'}, handle) else handle() end
            coroutine.yield(PAUSE_SECONDS)
        end
    end)
end

print(ljprof and assert(ljprof.serve({port = 0})).url or 'ready')
io.flush()
while true do
    local next_due = application.clock() + 1
    for _, task in ipairs(tasks) do
        if task.due <= application.clock() then
            task.due = task.resume() + application.clock()
        end
        next_due = math.min(next_due, task.due)
    end
    ffi.C.poll(nil, 0, math.max(0, math.ceil((next_due - application.clock()) * 1000)))
end
