-- The shop on Tarantool, with its products in a space and a fiber for each
-- customer. Run: ./dev demo tarantool

package.path = arg[0]:gsub('[^/]*$', '', 1) .. '?.lua;' .. package.path

local fiber = require('fiber')
local fio = require('fio')
local ljprof = require('ljprof')
local catalog = require('shop.catalog')
local demo = require('shop.demo')

local CUSTOMERS = 8
local PAUSE_SECONDS_MAX = 0.1

-- This call is all that the profiler needs.
local server = assert(ljprof.serve({port = demo.PORT, source = true}))
-- These are optional: the last hour, who allocates memory, and requests of over 200 ms.
assert(ljprof.history.start())
assert(ljprof.heap.start())
assert(ljprof.requests.start({slower_than = 200}))

local directory = assert(fio.tempdir())
box.ctl.on_shutdown(function() fio.rmtree(directory) end)
box.cfg({memtx_dir = directory, wal_dir = directory, vinyl_dir = directory, wal_mode = 'none', log_level = 2})

local space = box.schema.space.create('products', {format = {
    {'id', 'unsigned'}, {'title', 'string'}, {'price', 'unsigned'}, {'stock', 'unsigned'},
}})
space:create_index('primary')
for id = 1, catalog.SIZE do
    space:insert(space:frommap(catalog.product(id)))
end

-- A tuple's fields answer to their names, so a tuple serves as a product.
---@type shop.Storage
local storage = {
    get = function(id) return space:get(id) end,
    all = function() return space:select() end,
    set_stock = function(id, stock) space:update(id, {{'=', 'stock', stock}}) end,
    sleep = fiber.sleep,
}

local function serve_customer()
    while true do
        fiber.sleep(math.random() * PAUSE_SECONDS_MAX)
        demo.visit(storage)
    end
end

for _ = 1, CUSTOMERS do
    fiber.create(serve_customer):name('customer')
end
demo.announce(server.url)
