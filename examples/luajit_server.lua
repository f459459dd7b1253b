-- The shop on plain LuaJIT, with its products in a table. Run: ./dev demo luajit

package.path = arg[0]:gsub('[^/]*$', '', 1) .. '?.lua;' .. package.path

local ffi = require('ffi')
local ljprof = require('ljprof')
local catalog = require('shop.catalog')
local demo = require('shop.demo')

ffi.cdef('int poll(void *files, long count, int ms); int clock_gettime(int clock, long time[2]);')

local CUSTOMERS, PAUSE_MS, CLOCK_MONOTONIC = 8, 2, 1

---@type shop.Product[]
local products = {}
for id = 1, catalog.SIZE do
    products[id] = catalog.product(id)
end

---@type shop.Storage
local storage = {
    get = function(id) return products[id] end,
    all = function() return products end,
    set_stock = function(id, stock) products[id].stock = stock end,
    sleep = coroutine.yield,
}

---@return number seconds
local function now()
    ---@type any
    local time = ffi.new('long[2]')
    ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
    return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

local function serve_customer()
    while true do
        demo.visit(storage)
    end
end

-- A small event loop: each customer is a coroutine, which yields the seconds that it wants to sleep.
local function serve_customers()
    ---@type {resume: (fun(): number), due: number}[]
    local customers = {}
    for i = 1, CUSTOMERS do
        customers[i] = {resume = coroutine.wrap(serve_customer), due = 0}
    end
    while true do
        for _, customer in ipairs(customers) do
            if customer.due <= now() then
                customer.due = customer.resume() + now()
            end
        end
        ffi.C.poll(nil, 0, PAUSE_MS)
    end
end

-- This call is all that the profiler needs.
local server = assert(ljprof.serve({port = demo.PORT, source = true}))
-- These are optional: the last hour, who allocates memory, and requests of over 200 ms.
assert(ljprof.history.start())
assert(ljprof.heap.start())
assert(ljprof.requests.start({slower_than = 200}))
demo.announce(server.url)

-- LuaJIT turns Ctrl-C into an error.
local _, failure = pcall(serve_customers)
assert(tostring(failure):find('interrupted!', 1, true), failure)
