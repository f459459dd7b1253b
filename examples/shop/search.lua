-- Finds products in spite of typos. This is the hot spot: each search compares
-- the query with every word of every title, though few of the words differ.

local TYPOS_MAX = 2
local RESULTS_MAX = 10

---@param a string
---@param b string
---@return integer edits how many letters to add, drop or change to turn a into b
local function edit_distance(a, b)
    local above = {}
    for j = 0, #b do
        above[j] = j
    end
    for i = 1, #a do
        local row = {[0] = i}
        for j = 1, #b do
            local change = a:byte(i) == b:byte(j) and 0 or 1
            row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + change)
        end
        above = row
    end
    return above[#b]
end

---@param title string
---@param query string
---@return boolean
local function title_matches(title, query)
    for word in title:gmatch('%a+') do
        if edit_distance(word, query) <= TYPOS_MAX then
            return true
        end
    end
    return false
end

---@param products shop.Product[]
---@param query string
---@return shop.Product[] cheapest
local function find_products(products, query)
    local found = {}
    for _, product in ipairs(products) do
        if title_matches(product.title, query) then
            found[#found + 1] = product
        end
    end
    table.sort(found, function(a, b) return a.price < b.price end)
    return {unpack(found, 1, math.min(#found, RESULTS_MAX))}
end

return find_products
