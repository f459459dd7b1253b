-- Quick requests with a short wait, some garbage, and a cache that is full.
local cache, count = {}, 0 -- luacheck: ignore 241 (it is there to hold memory)

local function look_up(host)
    count = count + 1
    host.sleep(0.003)
    local row = {}
    for i = 1, 200 do row[i] = {id = i, name = 'item ' .. (count + i) % 1000} end
    cache[count % 20] = row
    return row
end

return function(host)
    return function()
        local sum = 0
        for _, item in ipairs(look_up(host)) do sum = sum + #item.name:upper() end
        return sum
    end
end
