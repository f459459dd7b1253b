-- Protected calls, and errors that unwind through Lua and C frames.
local function never() end
local function fine() return never end
local function raising() error({}) end
local function faulty(x) return x.field end
local function handler(problem) return problem end
local function failing_compare() raising() end
local function sorting() table.sort({2, 1}, failing_compare) end

local function main()
    local results = {pcall(fine), pcall(type, 1), (pcall(raising)), (xpcall(faulty, handler)), (pcall(sorting))}
    return #results
end

return {main = main, calls = {
    main = 'pcall xpcall',
    pcall = 'fine type raising sorting',
    xpcall = 'faulty',
    faulty = 'handler',
    raising = 'error',
    sorting = 'table.sort',
    ['table.sort'] = 'failing_compare',
    failing_compare = 'raising',
}}
