-- Each cycle of the collector has all the products to go through.
local products = {}
for id = 1, 20000 do products[id] = {id = id, tags = {}} end

local function copy_products()
    local copies = {}
    for i = 1, 3 * #products do copies[i % 64] = {id = i, price = i * 2, sizes = {i}} end -- here
    return copies
end

return function(host)
    local kept = copy_products()
    return function() return #(host.is_fixed and kept or copy_products()) end
end
