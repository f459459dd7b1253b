-- Traces that are compiled beforehand, with calls of every kind inlined in them, and with returns
-- below the frame in which they began.
local function never() end
local function guarded(x) if x < 0 then return never end return x + 1 end
local function tail(x) return guarded(x) end
local function variadic(...) return guarded(select('#', ...)) + 0 end
local function index(_, key) return guarded(key) + 1 end
local function add(_, x) return tail(x) end
local function protected(x) if x % 5 == 0 then return 0 end return guarded(x) + 2 end
local proxy = setmetatable({}, {__index = index, __add = add})

local function closure_maker(n)
    local function closure(x) if x > n then return n end return x end
    return closure
end

local function mixing()
    local x = 0
    for i = 1, 12 do
        x = x + tail(i) + variadic(i, i) + proxy[i] + (proxy + i) + select(2, pcall(protected, i))
    end
    return x
end

local function closing()
    local x = 0
    for i = 1, 6 do x = x + closure_maker(3)(i) end
    return x
end

local function shared(n)
    local x = 0
    for i = 1, n do x = x + i % 3 end
    return x
end

local function first_caller() return guarded(shared(4)) + 1 end
local function second_caller() return variadic(shared(5)) + 2 end

local function even(n, odd) if n == 0 then return 1 end return odd(n - 1, even) end
local function odd(n, other) if n == 0 then return 0 end return other(n - 1, odd) end

local function main()
    local x = 0
    for _ = 1, 4 do x = x + mixing() + closing() + first_caller() + second_caller() + even(9, odd) end
    return x
end

local function prepare()
    jit.opt.start('hotloop=3', 'hotexit=2')
    for _ = 1, 200 do main() end
    -- Traces still run, but no more are recorded.
    jit.off()
end

-- Which of these show depends on where the compiler has put its snapshots.
return {main = main, prepare = prepare, is_compiled = true, calls = {main = 'mixing', mixing = 'pcall'}, possible = {
    main = 'closing first_caller second_caller even odd',
    mixing = 'tail guarded variadic index add select',
    variadic = 'guarded select',
    index = 'guarded',
    pcall = 'protected',
    protected = 'guarded',
    closing = 'closure_maker closure',
    first_caller = 'shared guarded',
    second_caller = 'shared variadic',
}}
