local sessions, count = {}, 0 -- luacheck: ignore 241 (it is there to hold memory)

local function open_session(id)
    sessions[id] = ('%08d'):format(count):rep(1000) -- here
end

return function(host)
    return function()
        count = count + 1
        open_session(host.is_fixed and count % 10 or count)
    end
end
