-- The shop on plain LuaJIT, with its products in a table. Run: ./dev demo luajit

package.path = arg[0]:gsub('[^/]*$', '', 1) .. '?.lua;' .. package.path

local ffi = require('ffi')
local ljprof = require('ljprof')
local catalog = require('shop.catalog')
local demo = require('shop.demo')

ffi.cdef('int usleep(unsigned microseconds);')

local PAUSE_MICROSECONDS = 2000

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
}

local function serve_customers()
    while true do
        demo.visit(storage)
        ffi.C.usleep(PAUSE_MICROSECONDS)
    end
end

-- This call is all that the profiler needs.
local server = assert(ljprof.serve({port = demo.PORT, source = true}))
-- These two are optional: the last hour, and who allocates memory.
assert(ljprof.history.start())
assert(ljprof.heap.start())
demo.announce(server.url)

-- LuaJIT turns Ctrl-C into an error.
local _, failure = pcall(serve_customers)
assert(tostring(failure):find('interrupted!', 1, true), failure)
