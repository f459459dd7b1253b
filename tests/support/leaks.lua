-- Five ways to leak, none of which needs ljprof. Each adds `count` entries of about 1 kB.
local leaks = {}

local function fill(holder, count, tag)
    for i = 1, count do holder[tag .. ':' .. i] = {payload = (tag .. i):rep(1000 / #(tag .. i))} end
    return holder
end

local function grow_global(count) rawset(_G, 'lost', fill({}, count, 'global')) end

local function grow_upvalue(count)
    local sessions = fill({}, count, 'upvalue')
    package.loaded.app = {cache = function() return sessions end}
end

local function grow_module(count) package.loaded['shop.prices'] = {memo = fill({}, count, 'module')} end

local function grow_registry(count) debug.getregistry()['shop.handles'] = fill({}, count, 'registry') end

local function waiter(count, park)
    local backlog = fill({}, count, 'coroutine')
    park()
    return backlog
end

local function grow_coroutine(count)
    local parked = coroutine.create(waiter)
    assert(coroutine.resume(parked, count, coroutine.yield))
    package.loaded.jobs = {parked = parked}
end

leaks.waiter = waiter
leaks.WAITER = 'coroutine in leaks.lua:' .. debug.getinfo(waiter, 'S').linedefined .. ';local backlog;[*];payload'

leaks.KINDS = {
    {grow = grow_global, path = '_G.lost;[*];payload'},
    {grow = grow_upvalue, path = 'app.cache;upvalue sessions;[*];payload'},
    {grow = grow_module, path = 'shop.prices.memo;[*];payload'},
    {grow = grow_registry, path = 'registry;shop.handles;[*];payload'},
    {grow = grow_coroutine, path = 'jobs.parked;' .. leaks.WAITER},
}

return leaks
