-- The history on disk: what writing costs, the size of a day of the example, and how fast a part of it opens.
local check = require('check')
local ljprof = require('ljprof')
local measure = require('measure')
local segments = require('segments')

local WARM_UP, PLAIN_SECONDS, DISK_SECONDS, DAY = 10, 125, 125, 86400

package.path = arg[0]:gsub('[^/]*$', '') .. '../../examples/?.lua;' .. package.path
local products, catalog = {}, require('shop.catalog')
for id = 1, catalog.SIZE do products[id] = catalog.product(id) end
local storage = {
    get = function(id) return products[id] end, all = function() return products end, set_stock = type, sleep = type,
}

local function shell(command)
    local pipe = assert(io.popen(command))
    return pipe:read('*a'), pipe:close()
end

local function work(seconds, each_second)
    for _ = 1, seconds do
        local deadline = check.now() + 1
        repeat require('shop.demo').visit(storage) until check.now() > deadline
        each_second()
    end
end

-- The percentage of a core that our threads take.
local function cost(options, seconds, each_second)
    assert(ljprof.history.start(options))
    work(WARM_UP, each_second)
    local before = ljprof.history.report()
    work(seconds, each_second)
    local after = ljprof.history.report()
    assert(ljprof.history.stop())
    local used = after.other_threads_cpu_seconds - before.other_threads_cpu_seconds
    return 100 * used / (after.duration - before.duration)
end

shell('rm -rf history models day; mkdir models day')
local plain = cost({}, PLAIN_SECONDS, function() end)
local second = 0
local with_disk = cost({dir = 'history'}, DISK_SECONDS, function()
    second = second + 1
    if second % 8 == 0 then shell('ln -f history/*-0.pb.gz models') end
end)
measure.say('our threads take %.3f%% of a core without a directory, and %.3f%% with one', plain, with_disk)

-- A day of those segments in a random order, merged and thinned as it would have been.
local models, now = segments.list('models'), check.now()
local time = now - DAY
while time < now - 10 do time = time + segments.copy('models', models[math.random(#models)], time, 1, 'day') end
assert(ljprof.history.start({dir = 'day'}))
repeat measure.sleep(2) until #segments.list('day') < 200
measure.say('a day: %d files, %.1f MB', #segments.list('day'), shell('du -sB1 day'):match('%d+') / 1e6)
for _, age in ipairs({600, 3000, 20000, 86000}) do
    local began = check.now()
    assert(ljprof.history.dump({from = now - age, to = now - age + 600, format = 'html'}))
    measure.say('ten minutes from %d s ago: %.0f ms', age, 1000 * (check.now() - began))
end
local began = check.now()
assert(ljprof.history.dump({format = 'html'}))
measure.say('the whole day: %.1f s', check.now() - began)
os.exit(0)
