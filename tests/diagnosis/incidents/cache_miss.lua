local count = 0

local function refill_cache(host)
    host.sleep(0.3) -- here
    return {}
end

return function(host)
    return function()
        count = count + 1
        if count % 100 == 0 and not host.is_fixed then refill_cache(host) end
        host.sleep(0.005)
    end
end
