local tablex = require('incidents.vendor.tablex')

local settings = {}
for id = 1, 30000 do settings[id] = {{}, {}} end

local function read_setting(id)
    local own = tablex.copy_rows(settings) -- here
    return own[id]
end

return function(host)
    return function() return #(host.is_fixed and settings[7] or read_setting(7)) end
end
