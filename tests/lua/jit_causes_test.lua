-- Each common reason is found, and its advice works.
local causes = require('jit_causes')
local check = require('check')

for _, cause in ipairs(causes.LIST) do
    check.test(cause.name, function() causes.verify(cause) end)
end

check.test('pairs is blamed only where it is not compiled', function()
    local compiles = false
    local function note(event) compiles = compiles or event == 'stop' end
    local map = {}
    for i = 1, 50 do map['key' .. i] = i end
    local function count() for _ in pairs(map) do end end
    check.reset_compiler()
    jit.attach(note, 'trace')
    for _ = 1, 10 do count() end
    jit.attach(note)
    if compiles then
        check.lacks(causes.describe((causes.report_on(causes.PAIRS.source))), 'NYI')
    else
        causes.verify(causes.PAIRS)
    end
end)

check.test("time in Tarantool's own Lua goes to the failed loop that calls it", function()
    local function first_file(chunk)
        local helper = 'return function(x) local function keep() return x end ' .. ('x = x * 0.5 + 1 '):rep(200)
            .. 'return x end'
        local report = causes.report_on(([[
            local helper = loadstring(%q, %q)()
            return function() for i = 1, 1e4 do helper(i) end end]]):format(helper, chunk))
        return report.sites[1].file
    end
    check.equal(first_file('@helper.lua'), 'helper.lua')
    check.contains(first_file('@builtin/helper.lua'), 'cause')
end)

check.done()
