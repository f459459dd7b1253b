local function make_thumbnail()
    local status = os.execute('sleep 0.02') -- here
    return status
end

return function(host)
    return function()
        if host.is_fixed then host.sleep(0.02) else make_thumbnail() end
    end
end
