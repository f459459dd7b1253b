local events = require('incidents.vendor.events')

local function follow_prices()
    local subscription = events.subscribe() -- here
    return subscription
end

return function(host)
    return function()
        local subscription = follow_prices()
        if host.is_fixed then events.cancel(subscription) end
    end
end
