-- Tarantool's own memory, in bytes. The C module calls this on the VM's thread, and it must not yield.

---@return {memtx: integer, vinyl: integer, runtime: integer}?
return function()
    local box = rawget(_G, 'box')
    if type(box.cfg) == 'function' then
        return nil
    end
    local vinyl = box.stat.vinyl().memory
    return {
        memtx = tonumber(box.slab.info().quota_used),
        vinyl = tonumber(vinyl.level0 + vinyl.tuple_cache),
        runtime = tonumber(box.runtime.info().used),
    }
end
