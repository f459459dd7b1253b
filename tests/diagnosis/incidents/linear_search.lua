local users, index = {}, {}
for id = 1, 100000 do
    users[id] = id * 7
    index[id * 7] = id
end

local function find_user(key)
    for id = 1, #users do if users[id] == key then return id end end -- here
end

return function(host)
    return function()
        local sum = 0
        for i = 1, 100 do
            local key = (#users - i) * 7
            sum = sum + (host.is_fixed and index[key] or find_user(key))
        end
        return sum
    end
end
