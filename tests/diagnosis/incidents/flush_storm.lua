-- More hot loops than the cache of traces holds.
local rules = {}
for n = 1, 150 do
    local source = 'local x = ... for i = 1, 150 do' .. (' x = x + i % 7'):rep(4) .. ' end return x'
    rules[n] = assert(loadstring(source, '@vendor/rules/' .. n .. '.lua'))
end

local function apply_rules()
    local x = 0
    for _, rule in ipairs(rules) do x = rule(x) end -- here
    return x
end

return function(host)
    jit.opt.start(host.is_fixed and 'maxtrace=8000' or 'maxtrace=20')
    return function() return 1 + apply_rules() end
end
