-- What embedder.c calls: a sum by way of strings, a coroutine and an error.

local function spell(n)
    for i = 1, n do
        coroutine.yield(('<%d>'):format(i))
    end
end

local function add_up(n)
    local sum = 0
    for word in coroutine.wrap(function() spell(n) end) do
        sum = sum + tonumber(word:match('%d+'))
    end
    error({sum = sum})
end

rawset(_G, 'handle', function(n)
    return select(2, pcall(require('ljprof').with_labels, {task = 'sum'}, add_up, n)).sum
end)
