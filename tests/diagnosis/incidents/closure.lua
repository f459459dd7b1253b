local function weigh(value, factor) return value * factor + 1 end

local function score(count, factor)
    local sum = 0
    for i = 1, count do
        local function weigh_one(value) return value * factor + 1 end -- here
        sum = sum + weigh_one(i)
    end
    return sum
end

local function score_plainly(count, factor)
    local sum = 0
    for i = 1, count do sum = sum + weigh(i, factor) end
    return sum
end

return function(host)
    return function() return 1 + (host.is_fixed and score_plainly or score)(1e5, 3) end
end
