local driver = require('incidents.vendor.driver')

local function load_account()
    local row = driver.query_blocking(0.004) -- here
    return row
end

return function(host)
    return function()
        if host.is_fixed then driver.query(host, 0.004) else load_account() end
    end
end
