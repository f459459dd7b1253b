-- A Tarantool in which a thousand fibers and remote clients move money between accounts.
local fiber = require('fiber')

local ACCOUNTS, OPENING_BALANCE, TELLERS = 1000, 100, 1000

box.cfg({listen = 'unix/:./bank.sock', log_level = 2, memtx_memory = 64 * 2 ^ 20})
local accounts = box.schema.space.create('accounts')
accounts:create_index('primary')
box.schema.user.grant('guest', 'read,write,execute', 'universe')
box.atomic(function()
    for id = 1, ACCOUNTS do
        accounts:insert({id, OPENING_BALANCE})
    end
end)

local transfers, failed = 0, 0

local function move_money(from, to)
    accounts:update(from, {{'-', 2, 1}})
    accounts:update(to, {{'+', 2, 1}})
end

local function transfer()
    local from, to = math.random(ACCOUNTS), math.random(ACCOUNTS)
    require('ljprof').with_labels({branch = from % 10}, box.atomic, move_money, from, to)
    transfers = transfers + 1
end

local function teller()
    while true do
        fiber.sleep(2 * math.random())
        if not pcall(transfer) then
            failed = failed + 1
        end
    end
end

local function is_balanced()
    local total = 0
    for _, account in accounts:pairs() do
        total = total + account[2]
    end
    return total == ACCOUNTS * OPENING_BALANCE
end

rawset(_G, 'bank', {
    transfer = transfer,
    is_balanced = is_balanced,
    counts = function() return transfers, failed end,
})
for _ = 1, TELLERS do
    fiber.create(teller)
end
