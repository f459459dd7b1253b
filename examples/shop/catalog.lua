-- Makes up the shop's products.

local catalog = {}

---@class shop.Product
---@field id integer
---@field title string
---@field price integer in cents
---@field stock integer

local COLOURS = {'amber', 'crimson', 'graphite', 'ivory', 'olive', 'turquoise'}
local MATERIALS = {'bamboo', 'ceramic', 'copper', 'leather', 'linen', 'walnut', 'woollen'}

catalog.THINGS = {
    'armchair', 'backpack', 'blanket', 'bookshelf', 'candlestick', 'kettle',
    'lampshade', 'notebook', 'saucepan', 'teapot', 'umbrella',
}
catalog.SIZE = 400

---@param id integer from 1 to catalog.SIZE
---@return shop.Product
function catalog.product(id)
    local title = ('%s %s %s'):format(COLOURS[id % #COLOURS + 1],
        MATERIALS[id % #MATERIALS + 1], catalog.THINGS[id % #catalog.THINGS + 1])
    return {id = id, title = title, price = 500 + id * 37 % 9000, stock = 100}
end

return catalog
