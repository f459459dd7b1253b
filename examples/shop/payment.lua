-- Stands in for a payment provider, which the shop has to wait for.

local payment = {}

local CHARGE_SECONDS, FRAUD_CHECK_SECONDS, FRAUD_CHECK_EVERY = 0.03, 0.4, 50

local count = 0

---@param sleep fun(seconds: number) lets other customers go on meanwhile
local function charge_card(sleep)
    sleep(CHARGE_SECONDS)
end

---@param sleep fun(seconds: number)
local function check_for_fraud(sleep)
    sleep(FRAUD_CHECK_SECONDS)
end

---@param sleep fun(seconds: number)
function payment.collect(sleep)
    count = count + 1
    if count % FRAUD_CHECK_EVERY == 10 then
        check_for_fraud(sleep)
    end
    charge_card(sleep)
end

return payment
