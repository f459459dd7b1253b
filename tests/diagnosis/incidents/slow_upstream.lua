local function fetch_rates(host)
    host.sleep(0.08) -- here
    return {}
end

return function(host)
    return function()
        if not host.is_fixed then fetch_rates(host) end
        host.sleep(0.002)
    end
end
