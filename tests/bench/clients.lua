-- The memory and the pauses of a host whose full store is downloaded by many clients at once.
local check = require('check')
local ffi = require('ffi')
local measure = require('measure')

ffi.cdef([[
    struct mallinfo2 { size_t arena, ordblks, smblks, hblks, hblkhd, usmblks, fsmblks, uordblks, fordblks, keepcost; };
    struct mallinfo2 mallinfo2(void);
    void *clients_malloc(size_t size) asm("malloc");
    int clients_raise(int signal) asm("raise");
]])

local SIGPROF, DEPTH, BLOCK_SIZE, TIMEOUT_SECONDS = 27, 40, 200 * 1024, 150
local RESIDENT_MAX_MIB, ADDRESS_SPACE_MAX_MIB, CLOSE_MAX_MS = 32 + 64, 256, 500
-- Each is downloaded once. Further clients share the first few, which are compact.
local FORMATS, COMPACT_COUNT = {'pprof', 'svg', 'html', 'data', 'sysprof', 'speedscope', 'folded'}, 4
local CALLS = {
    {'start', 5}, {'stop', 5}, {'report', 5}, {'with_labels', 5}, {'stack', 5},
    {'start with a path', 5}, {'stop with a path', 50},
}

local ljprof

local function say_against(is_met, format, ...)
    measure.say('  %-6s ' .. format, is_met and 'met' or 'MISSED', ...)
end

local function status_mib(key)
    return check.read('/proc/self/status'):match(key .. ':%s*(%d+)') / 1024
end

-- malloc() uses up its free space before it maps. No block is freed, since that would raise the threshold.
local function are_blocks_mapped()
    for _ = 0, tonumber(ffi.C.mallinfo2().fordblks) / BLOCK_SIZE + 1 do
        local count = ffi.C.mallinfo2().hblks
        assert(ffi.C.clients_malloc(BLOCK_SIZE) ~= nil)
        if ffi.C.mallinfo2().hblks > count then return true end
    end
    return false
end

local steps = {}
for i = 1, 32 do
    steps[i] = assert(loadstring([[
        local steps, depth, leaf = ...
        if depth == 0 then leaf() else steps[math.random(#steps)](steps, depth - 1, leaf) end
    ]], ('@/srv/shop/handlers/step_%d.lua'):format(i)))
    jit.off(steps[i])
end

local function take_sample() ffi.C.clients_raise(SIGPROF) end
jit.off(take_sample)

local function visit_new_stacks(count, leaf)
    for _ = 1, count do steps[1](steps, DEPTH, leaf) end
end

-- The store is full once the history forgets old samples, or drops new ones.
local function fill_store()
    local report, deadline = {samples = 0}, check.now() + TIMEOUT_SECONDS
    repeat
        assert(check.now() < deadline, 'the store does not fill')
        local previous = report.samples
        visit_new_stacks(50, take_sample)
        measure.sleep(0.001)
        report = assert(ljprof.history.report())
    until report.samples < previous or report.dropped > 0
end

-- `clients` has a list of formats for each client. The file `downloads` appears when all have ended.
local function start_clients(clients)
    local script = {}
    for _, formats in ipairs(clients) do
        script[#script + 1] = ([[for format in %s; do
            curl -s --noproxy '*' -m %d -o /dev/null "%s/profile/history?format=$format" \
                -w "$format %%{http_code} %%{exitcode} %%{size_download}\n"
        done &]]):format(table.concat(formats, ' '), TIMEOUT_SECONDS, ljprof.server().url)
    end
    os.remove('downloads')
    os.execute(('({ %s wait; } >>downloads.part; mv downloads.part downloads) &'):format(table.concat(script, '\n')))
end

-- Calls `work` until the clients have ended. Returns the downloads' count, their megabytes and the failures.
local function await_clients(work)
    repeat work() until check.read('downloads')
    local count, bytes, failures = 0, 0, {}
    for format, status, exit_code, size in check.read('downloads'):gmatch('(%S+) (%d+) (%d+) (%d+)') do
        count, bytes = count + 1, bytes + size
        if status ~= '200' or exit_code ~= '0' then
            failures[#failures + 1] = ('%s (HTTP %s, curl %s)'):format(format, status, exit_code)
        end
    end
    return count, bytes / 1e6, failures
end

local function share_formats(client_count)
    local clients, count = {}, math.max(client_count, #FORMATS)
    for i = 1, count do
        local client = (i - 1) % client_count + 1
        clients[client] = clients[client] or {}
        table.insert(clients[client], FORMATS[i] or FORMATS[i % COMPACT_COUNT + 1])
    end
    return clients, count
end

local pauses = {}
for _, call in ipairs(CALLS) do pauses[call[1]] = {goal = call[2], longest = 0, elapsed = 0, count = 0, over = 0} end

local function timed(name, call, ...)
    local began, running = check.now(), check.running_seconds()
    assert(call(...))
    local ms, pause = 1000 * (check.running_seconds() - running), pauses[name]
    pause.elapsed = math.max(pause.elapsed, 1000 * (check.now() - began))
    pause.longest = math.max(pause.longest, ms)
    pause.count, pause.over = pause.count + 1, pause.over + (ms > pause.goal and 1 or 0)
end

local function profile_briefly(variant, options)
    timed('start' .. variant, ljprof.start, options)
    visit_new_stacks(20, take_sample)
    timed('with_labels', ljprof.with_labels, {route = 'route ' .. math.random(100)}, math.random)
    timed('report', ljprof.report)
    timed('report', ljprof.history.report)
    measure.sleep(0.02)
    timed('stop' .. variant, ljprof.stop)
end

-- A stack dump and a file take precedence over downloads, which would hardly advance between them without a gap.
local function call_everything()
    for _ = 1, 20 do profile_briefly('', {}) end
    profile_briefly(' with a path', {path = 'clients.bin'})
    timed('stack', ljprof.stack)
end

local function download_all(client_count)
    local clients, wanted = share_formats(client_count)
    local began = check.now()
    start_clients(clients)
    local count, megabytes, failures = await_clients(call_everything)
    say_against(count == wanted and #failures == 0, '%d of %d downloads complete, %.0f MB in %.1f s%s',
        count - #failures, wanted, megabytes, check.now() - began,
        #failures > 0 and '; failed: ' .. table.concat(failures, ', ') or '')
    for _, call in ipairs(CALLS) do
        local pause = pauses[call[1]]
        say_against(pause.over == 0, '%-17s longest %.2f ms (%.2f with waits for a CPU); %d of %d calls over %d ms',
            call[1], pause.longest, pause.elapsed, pause.over, pause.count, pause.goal)
    end
end

local function close_during_downloads(client_count)
    local clients = {}
    for i = 1, client_count do clients[i] = {'folded'} end
    start_clients(clients)
    measure.sleep(0.1 + 0.01 * client_count)
    local began = check.now()
    ljprof.server():close()
    local ms = 1000 * (check.now() - began)
    local _, _, cut = await_clients(function() measure.sleep(0.01) end)
    assert(#cut > 0, 'no download was in flight')
    say_against(ms <= CLOSE_MAX_MS, 'server:close() %.0f ms, cutting %d downloads; goal %d ms', ms, #cut, CLOSE_MAX_MS)
end

local function one_run(client_count)
    visit_new_stacks(10000, math.random)
    local was_mapped = are_blocks_mapped()
    local resident, address_space = status_mib('VmRSS'), status_mib('VmSize')
    ljprof = require('ljprof')
    assert(ljprof.serve({port = 0}))
    assert(ljprof.history.start())
    assert(ljprof.stack())
    fill_store()
    local before, full = status_mib('VmRSS'), ljprof.history.report()
    measure.say('%d at once, on a history of %d samples', client_count, full.samples)
    download_all(client_count)
    measure.sleep(1)
    local after, last = status_mib('VmRSS'), ljprof.history.report()
    close_during_downloads(client_count)
    local peak, space = status_mib('VmHWM'), status_mib('VmPeak') - address_space
    say_against(peak - resident <= RESIDENT_MAX_MIB,
        "resident MiB over the host's %.1f: %.1f before, %.1f at the peak, %.1f at the end; goal %d",
        resident, before - resident, peak - resident, after - resident, RESIDENT_MAX_MIB)
    say_against(space < ADDRESS_SPACE_MAX_MIB, 'address space: %.0f MiB more at the peak; goal %d',
        space, ADDRESS_SPACE_MAX_MIB)
    local is_mapped = are_blocks_mapped()
    say_against(is_mapped == was_mapped, 'malloc() maps 200 KiB: %s without ljprof, %s afterwards',
        was_mapped and 'yes' or 'no', is_mapped and 'yes' or 'no')
    measure.say('         the history ends with %d samples, %d of them dropped', last.samples, last.dropped)
end

one_run(assert(tonumber(arg[1]), 'give the number of clients'))
os.exit(0)
