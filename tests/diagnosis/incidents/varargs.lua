local statistics = require('incidents.vendor.statistics')

local function clamp_readings(host)
    local sum = (host.is_fixed and statistics.sum_above or statistics.sum_above_all)(3e5, 10, 20) -- here
    return sum
end

return function(host)
    return function() return 1 + clamp_readings(host) end
end
