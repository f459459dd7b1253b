-- Steps through the beginning, the switches and the end of Tarantool's requests and fibers. Runs under the stepper.
local check = require('check')
local database = require('database')
local ffi = require('ffi')
local fiber = require('fiber')
local ljprof = require('ljprof')
local stacks = require('stacks')
local stepped = require('stepped')

ffi.cdef('void counter_start(int stride); void counter_stop(void);')
local counter = ffi.load(os.getenv('LJPROF_BUILD') .. '/lib/counter.so')

local STRIDE, STAYING = 97, 3
-- The Lua functions that a stack may have: a beginning of one of these.
local CHAINS = {'buy;buy_deep;buy_deeper;', 'sell;sell_nested;', 'sell;sell_helper;', 'helper;', 'staying;'}

database.start()
os.remove('ljprof.sock')
assert(ljprof.serve({socket = 'ljprof.sock'}))
jit.off()

local procedures, done = _G, fiber.channel(2)

local function helper() fiber.yield() end
local function staying() fiber.sleep(3600) end
local function buy_deeper() fiber.sleep(0) end
local function buy_deep() pcall(buy_deeper) end
local function sell_nested() fiber.yield() end
local function sell_helper() fiber.create(helper) end

-- Each waits at several depths, so that an old stack pointer leads astray.
local function buy()
    buy_deep()
    fiber.yield()
    done:put(true)
end

local function sell()
    fiber.yield()
    coroutine.wrap(sell_nested)()
    sell_helper()
    done:put(true)
end
procedures.buy, procedures.sell = buy, sell

for _ = 1, STAYING do fiber.create(staying) end
local buyer, seller = database.connect_plainly(), database.connect_plainly()

local function trade()
    buyer.send('buy')
    seller.send('sell')
    local _, result = stepped.run(function() return done:get() and done:get() end, 'everywhere')
    assert(result)
    buyer.receive()
    seller.receive()
end

local NAMES = {}
for name in table.concat(CHAINS):gmatch('[^;]+') do NAMES[name] = true end

local function chain_of(stack)
    local chain = ''
    for name in stack:gmatch(';([%w_]+) %([^;]*requests%.lua:%d+%)') do
        chain = chain .. (NAMES[name] and name .. ';' or '')
    end
    for _, allowed in ipairs(CHAINS) do
        if allowed:sub(1, #chain) == chain then return chain end
    end
    error('a mixed stack: ' .. stack)
end

check.test('a count of the parked at each place has each fiber once at most, and whole', function()
    for _, stride in ipairs({0, STRIDE}) do
        counter.counter_start(stride)
        trade()
        counter.counter_stop()
    end
    local places, seen = 0, {}
    for status, reply in (check.read('counts'):gsub('HTTP/1', '\0')):gmatch('%z%.%d (%d+)(%Z*)') do
        check.equal(status, '200')
        local counts = {buy = 0, sell = 0, helper = 0, staying = 0, [''] = 0}
        for stack, count in reply:match('\r\n\r\n(.*)'):gmatch('([^\n]+) (%d+)\n') do
            local chain = chain_of(stack)
            local root = chain:match('^[^;]*')
            seen[chain], counts[root] = true, counts[root] + count
            -- Other fibers borrow the coroutine of the main script, which may then be unreadable for a moment.
            local is_truncated, is_main = stack:find('[truncated]', 1, true), stack:find(';stepped_run')
            assert(stack:find('^coro_init;') and (is_main or not is_truncated), stack)
            assert(not is_main or is_truncated or stack:find(';trade '), stack)
        end
        check.equal(counts.staying, STAYING)
        assert(counts.buy <= 1 and counts.sell <= 1 and counts.helper <= 1, reply)
        places = places + 1
    end
    print(('%d counts'):format(places))
    for _, chain in ipairs(CHAINS) do assert(seen[chain], 'never seen: ' .. chain) end
end)

check.test('a sample at each instruction has the label of its own request', function()
    stacks.steered(trade)
    local all = stacks.folded()
    for _, name in ipairs({'buy', 'sell'}) do
        local labelled, own, missed = stacks.folded({label = 'procedure:' .. name}), 0, 0
        for stack in pairs(labelled) do
            local root = chain_of(stack):match('^[^;]*')
            assert(root == name or root == '' and stack:find('fiber_pool_f'), stack)
        end
        for stack, count in pairs(all) do
            if chain_of(stack):match('^[^;]*') == name then
                own, missed = own + count, missed + count - (labelled[stack] or 0)
            end
        end
        print(('%s: %d instructions, %d without the label'):format(name, own, missed))
        assert(own > 100 and missed < 0.02 * own)
    end
end)

check.done()
