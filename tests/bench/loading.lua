-- The time and memory of `require`, and of the first calls that load libraries. Each run is a new process.
local check = require('check')

local RUNS = 41
local STEPS = {
    {'require', function() return require('ljprof') end},
    {'first start', function() return require('ljprof').start() end},
    {'first serve', function() return require('ljprof').serve({port = 0}) end},
}

local function kib(field)
    return tonumber(check.read('/proc/self/smaps_rollup'):match(field .. ':%s*(%d+)'))
end

if arg[1] == 'child' then
    for _, step in ipairs(STEPS) do
        local resident, private, began, cpu = kib('Rss'), kib('Anonymous'), check.now(), os.clock()
        assert(step[2]())
        cpu = os.clock() - cpu
        print(1000 * (check.now() - began), 1000 * cpu, kib('Anonymous') - private, kib('Rss') - resident)
    end
    io.stdout:flush()
    os.exit(0)
end

local measure = require('measure')
local figures = {}
for step = 1, #STEPS do figures[step] = {{}, {}, {}, {}} end
for _ = 1, RUNS do
    local child = assert(io.popen(("'%s' '%s' child"):format(check.host, arg[0])))
    for step = 1, #STEPS do
        for _, values in ipairs(figures[step]) do values[#values + 1] = assert(child:read('*n')) end
    end
    child:close()
end
for step, values in ipairs(figures) do
    measure.say('%s: %s ms, of CPU %s ms; private %s KiB, resident %s KiB', STEPS[step][1],
        measure.spread(values[1], '%.2f'), measure.spread(values[2], '%.2f'),
        measure.spread(values[3], '%d'), measure.spread(values[4], '%d'))
end
