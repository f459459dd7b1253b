-- An application for nginx that knows nothing of ljprof.
local ngx = rawget(_G, 'ngx')
local ffi = require('ffi')

ffi.cdef('int clock_gettime(int, long *);')

local MONOTONIC, THREAD_CPU = 1, 3

local shop = {}
local time = ffi.new('long[2]')

function shop.now(clock)
    ffi.C.clock_gettime(clock or MONOTONIC, time)
    return tonumber(time[0]) + tonumber(time[1]) / 1e9
end

-- Each name gets a function in a chunk of its own, by which a test finds it in stacks.
local function named(source)
    local functions = {}
    return function(name, ...)
        functions[name] = functions[name] or assert(loadstring(source, '=at_' .. name))()
        return functions[name](...)
    end
end

local burn = named([[
    local now = require('shop').now
    return function(seconds)
        local deadline, x = now() + (seconds or 0.001), 0
        repeat for i = 1, seconds == 0 and 1 or 5000 do x = x + i % 7 end until now() >= deadline
    end]])

-- For how long burn() has been kept off the processor.
local preempted = 0

function shop.burn(name, seconds)
    local began = shop.now() - shop.now(THREAD_CPU)
    burn(name, seconds)
    preempted = preempted + shop.now() - shop.now(THREAD_CPU) - began
end

-- within(name, fn, ...)
shop.within = named('return function(fn, ...) local result = fn(...) return result end')

-- Returns when the test's server answers.
function shop.ask(question)
    local socket = ngx.socket.tcp()
    assert(socket:connect('127.0.0.1', ngx.var.arg_port))
    assert(socket:send(question .. '\n'))
    local answer = socket:receive()
    socket:close()
    return answer
end

-- Runs the steps and prints how long each took, and then how much of it all was preemption.
function shop.timed(...)
    preempted = 0
    for _, step in ipairs({...}) do
        local began = shop.now()
        step()
        ngx.print(shop.now() - began, ' ')
    end
    ngx.print(preempted)
end

-- A short life with every kind of switch. All its frames bear the name.
function shop.churn(name)
    shop.within(name .. '_entry', function()
        ngx.thread.spawn(shop.within, name .. '_abandoned', ngx.sleep, 60)
        local thread = ngx.thread.spawn(shop.within, name .. '_thread', ngx.sleep, 0.001)
        coroutine.wrap(shop.within)(name .. '_wrapped', ngx.sleep, 0.001)
        ngx.thread.wait(thread)
        ngx.exit(204)
    end)
end

return shop
