local driver = require('incidents.vendor.driver')

local function load_orders(host, query_count)
    for _ = 1, query_count do
        driver.query(host, 0.005) -- here
    end
end

return function(host)
    return function() load_orders(host, host.is_fixed and 1 or 20) end
end
