-- The shop's search as an nginx handler: /search?q=ketle

local catalog = require('shop.catalog')
local find_products = require('shop.search')

local search_page = {}

local products = {}
for id = 1, catalog.SIZE do
    products[id] = catalog.product(id)
end

function search_page.render()
    local found = find_products(products, ngx.var.arg_q or '')
    ngx.status = #found > 0 and ngx.HTTP_OK or ngx.HTTP_NOT_FOUND
    for _, product in ipairs(found) do
        ngx.say(product.title)
    end
end

return search_page
