-- Recording, assembling, entering and leaving traces: loops, side traces, inlined calls, recursion and stitches.
local function rare(x) return x + 2 end
local function common(x) return x + 1 end

local function choose(x, i)
    if i % 4 == 0 then return rare(x) + 0 end
    return common(x)
end

local function looping()
    local x, kept = 0, {}
    for i = 1, 24 do
        x = choose(x, i)
        kept[1] = {x}
    end
    return kept[1][1]
end

local function fib(n)
    if n < 2 then return n end
    return fib(n - 1) + fib(n - 2)
end

local function stitching()
    local x = 0
    for _ = 1, 8 do x = x + (os.clock() >= 0 and 1 or 0) end
    return x
end

local function main()
    return looping() + fib(7) + stitching()
end

local function prepare()
    jit.opt.start('hotloop=2', 'hotexit=2')
end

return {main = main, prepare = prepare, is_compiled = true, calls = {
    main = 'looping fib stitching',
    looping = 'choose common',
    choose = 'rare',
    fib = 'fib',
    stitching = 'os.clock',
}}
