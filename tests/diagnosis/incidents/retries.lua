local driver = require('incidents.vendor.driver')

local count = 0

local function charge_again(host)
    for attempt = 1, 3 do
        driver.query(host, 0.04 * attempt) -- here
    end
end

return function(host)
    return function()
        count = count + 1
        driver.query(host, 0.004)
        if count % 60 == 0 and not host.is_fixed then charge_again(host) end
    end
end
