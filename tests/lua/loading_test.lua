-- Which libraries each first call maps.
local check = require('check')

local function mapped()
    local names = {}
    for name in check.read('/proc/self/maps'):gmatch('/lib([%w_-]+)[^/\n]*%.so') do names[name] = true end
    return names
end

local before = mapped()
local ljprof = require('ljprof')

check.test('require maps only jansson and zlib', function()
    for name in pairs(mapped()) do
        assert(before[name] or name == 'ljprof-jansson' or name == 'ljprof-z' or name == 'm', name)
    end
end)

check.test('start loads libdw at once, while the host still has its rights', function()
    assert(ljprof.start())
    assert(mapped()['ljprof-dw'])
    check.equal(mapped()['ljprof-microhttpd'], nil)
end)

check.test('serve loads libmicrohttpd', function()
    local server = assert(ljprof.serve({port = 0}))
    assert(mapped()['ljprof-microhttpd'])
    server:close()
end)

check.done()
