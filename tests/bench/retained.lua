-- The view `retained`: its time, the memory of its copy, and the pause of a host that spins meanwhile.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local measure = require('measure')

ffi.cdef([[
    int retained_usage(int who, long *usage) asm("getrusage");
    int retained_access(const char *path, int mode) asm("access");
    int retained_system(const char *command) asm("system");
]])

local ROUNDS, CHILDREN = 5, -1
local server = assert(ljprof.serve({port = 0}))

-- The copy shares the host's pages, so what it adds is told by the pages that it was first to touch.
local function children_mib()
    local usage, MINOR_FAULTS = ffi.new('long[18]'), 8
    ffi.C.retained_usage(CHILDREN, usage)
    return tonumber(usage[MINOR_FAULTS]) / 256
end

-- A client asks while this thread spins. The pause is its longest gap, less its waits for a CPU.
local function snapshot()
    os.remove('done')
    ffi.C.retained_system(("(sleep 0.1; curl -sf -o retained.pb.gz -w '%%{time_total}' '%s' > took; touch done) &")
        :format(server.url .. '/profile/heap?view=retained&max_pause=10s'))
    local before, last, pause = children_mib(), check.running_seconds(), 0
    while ffi.C.retained_access('done', 0) ~= 0 do
        local now = check.running_seconds()
        last, pause = now, math.max(pause, now - last)
    end
    return tonumber(check.read('took')), 1000 * pause, children_mib() - before
end

local function report(name)
    collectgarbage()
    local seconds, pauses, sizes = {}, {}, {}
    for i = 1, ROUNDS do seconds[i], pauses[i], sizes[i] = snapshot() end
    measure.say('%-22s RSS %5.0f MiB: %s s, pause %s ms, copy %.0f MiB', name, ljprof.memory().rss / 2 ^ 20,
        measure.spread(seconds, '%.2f'), measure.spread(pauses, '%.1f'), measure.quantile(sizes, 0.5))
end

local sessions = {}
package.loaded.sessions = sessions
for _, size in ipairs({0.1e9, 1e9}) do
    collectgarbage('stop')
    while collectgarbage('count') * 1024 < size do
        local id = #sessions + 1
        sessions[id] = {user = ('user %d'):format(id), cart = {id, id + 1}, seen = id}
    end
    report(('%.1f million objects'):format(3 * #sessions / 1e6))
end

if check.is_tarantool then
    require('table.clear')(sessions)
    require('database').start({memtx_memory = 5 * 2 ^ 30, wal_mode = 'none'})
    local space, text = box.schema.create_space('ballast'), ('t'):rep(4000)
    space:create_index('id')
    collectgarbage('restart')
    for id = 1, 1e6 do space:insert({id, text}) end
    report('4 GB of tuples')
end
os.exit(0)
