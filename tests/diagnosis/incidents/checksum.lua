local crc = require('incidents.vendor.crc')

local ASSET = ('0123456789abcdef'):rep(100000)

local function tag_asset()
    return ('"%x"'):format(crc.of(ASSET)) -- here
end

return function(host)
    local kept = tag_asset()
    return function() return host.is_fixed and kept or tag_asset() .. '\r\n' end
end
