-- What the history, labels and the heap cost, on and off.
local allocator = require('allocator')
local check = require('check')
local measure = require('measure')

local ROUNDS, CALLS, HOUR_OF_SAMPLES = 41, 1e6, 360000

local function seconds_of(work, ...)
    local began = check.cpu_seconds()
    work(...)
    return check.cpu_seconds() - began
end

local allocating = measure.PROGRAMS[3]
local n = measure.calibrate(allocating, 0.05)
local memory = measure.private_mib()
local ljprof = require('ljprof')

local function nothing() end
local ROUTE = {route = 'a'}
for name, loop in pairs({
    ['label, set and cleared'] = function()
        for _ = 1, CALLS do ljprof.label('route', 'a') ljprof.label('route') end
    end,
    ['with_labels'] = function() for _ = 1, CALLS do ljprof.with_labels(ROUTE, nothing) end end,
}) do
    local times = {}
    for round = 1, 9 do times[round] = seconds_of(loop) / CALLS * 1e9 end
    measure.say('%s: %s ns', name, measure.spread(times, '%.0f'))
end

-- After a start or a stop, ljprof's threads are busy for a moment.
local function settled_seconds()
    allocating.run(n)
    return seconds_of(allocating.run, n)
end

-- Each round is a ratio to the mean of the rounds on either side.
local function slowdown(start, stop)
    local percents = {}
    for round = 1, ROUNDS do
        local before = settled_seconds()
        start()
        local seconds = settled_seconds()
        stop()
        percents[round] = 100 * (2 * seconds / (before + settled_seconds()) - 1)
    end
    return measure.spread(percents, '%+.1f')
end

measure.say('heap sampling, on a loop that only allocates: %s %%', slowdown(ljprof.heap.start, ljprof.heap.stop))
measure.say('a wrapper of the allocator that does nothing: %s %%', slowdown(allocator.wrap, allocator.unwrap))
measure.say('after all four have been on and are off: %s %%', slowdown(function()
    assert(ljprof.heap.start() and ljprof.history.start({clock = 'wall'}))
    assert(ljprof.with_labels(ROUTE, ljprof.heap.stop) and ljprof.history.stop())
end, nothing))

-- A hundred times as fast: the history's steps of time shrink with its interval, so it holds the same.
package.path = arg[0]:gsub('[^/]*$', '') .. '../../examples/?.lua;' .. package.path
local products, catalog = {}, require('shop.catalog')
for id = 1, catalog.SIZE do products[id] = catalog.product(id) end
local storage = {
    get = function(id) return products[id] end, all = function() return products end,
    set_stock = nothing, sleep = nothing,
}
assert(ljprof.history.start({interval = 0.1}))
repeat require('shop.demo').visit(storage) until ljprof.history.report().samples >= HOUR_OF_SAMPLES
local running = measure.private_mib() - memory
assert(ljprof.history.stop())
measure.sleep(0.5)
local report = ljprof.history.report()
assert(report.dropped == 0 and report.duration > 30)
measure.say('an hour of history, %d samples: %.1f MiB more private memory, %.1f without the debug files',
    report.samples, running, measure.private_mib() - memory)
os.exit(0)
