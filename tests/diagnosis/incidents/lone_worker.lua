local function rebuild_index(size)
    local sum = 0
    for i = 1, size do sum = sum * 0.5 + i end -- here
    return sum
end

return function(host)
    if host.is_first_worker then
        host.spawn(function()
            while true do
                rebuild_index(host.is_fixed and 1e4 or 2e7)
                host.sleep(0.002)
            end
        end)
    end
    return function() end
end
