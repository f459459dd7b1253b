-- What loading, starting, stopping and a download cost the VM's thread, and what an idle server costs.
local check = require('check')
local measure = require('measure')

local RUNS = 9

local function pause(call, ...)
    local began = check.now()
    assert(call(...))
    return 1000 * (check.now() - began)
end

local function switches_of_other_threads()
    local pipe = assert(io.popen('cd /proc/$PPID/task && grep -l ljprof */comm | sed s/comm/status/ | xargs cat; '
        .. 'grep -l MHD */comm | sed s/comm/status/ | xargs -r cat'))
    local sum = 0
    for count in pipe:read('*a'):gmatch('ctxt_switches:%s*(%d+)') do sum = sum + count end
    pipe:close()
    return sum
end

local function trace_count()
    local count = 0
    for number = 1, 1000 do count = count + (require('jit.util').traceinfo(number) and 1 or 0) end
    return count
end

local function delay_seconds()
    return check.read('/proc/thread-self/schedstat'):match(' (%d+)') * 1e-9
end

-- The longest that a short step of work took, less any wait for a CPU.
local function longest_gap_during(command)
    os.remove('done')
    os.execute(('(%s; touch done) &'):format(command))
    local longest = 0
    repeat
        local delay, began = delay_seconds(), check.now()
        measure.PROGRAMS[3].run(200)
        local seconds = check.now() - began
        longest = math.max(longest, seconds - (delay_seconds() - delay))
    until os.remove('done')
    return 1000 * longest
end

local function one_run()
    measure.PROGRAMS[1].run(1000)
    local memory, traces = measure.private_mib(), trace_count()
    local figures = {require = pause(require, 'ljprof')}
    local ljprof = require('ljprof')
    figures.serve = pause(ljprof.serve, {port = 0})
    figures.idle_mib = measure.private_mib() - memory
    measure.sleep(0.05)
    local switches = switches_of_other_threads()
    measure.sleep(0.3)
    figures.wakeups = switches_of_other_threads() - switches
    figures.start = pause(ljprof.start, {interval = 1})
    check.burn(0.2)
    figures.download = longest_gap_during(
        ("curl -s --noproxy '*' -o /dev/null %s/profile/download"):format(ljprof.server().url))
    figures.stop = pause(ljprof.stop)
    figures.traces_lost = math.max(traces - trace_count(), 0)
    for name, value in pairs(figures) do print(name, value) end
end

if arg[1] then
    one_run()
    os.exit(0)
end
local figures = {}
for _ = 1, RUNS do
    local pipe = assert(io.popen(('%s %s once'):format(check.host, arg[0])))
    for name, value in pipe:read('*a'):gmatch('(%S+)\t(%S+)') do
        figures[name] = figures[name] or {}
        table.insert(figures[name], tonumber(value))
    end
    pipe:close()
end
for _, name in ipairs({'require', 'serve', 'start', 'download', 'stop'}) do
    measure.say('%-8s median %.2f ms, longest %.2f ms',
        name, measure.quantile(figures[name], 0.5), measure.quantile(figures[name], 1))
end
measure.say('traces discarded: %d; serving and idle: %d wake-ups, %.1f MiB more private memory',
    measure.quantile(figures.traces_lost, 1), measure.quantile(figures.wakeups, 1),
    measure.quantile(figures.idle_mib, 1))
os.exit(0)
