-- FFI calls, from the interpreter and from a trace, and callbacks.
local ffi = require('ffi')

ffi.cdef('size_t strspn(const char *, const char *);')

local C = ffi.C
local qsort, strspn = C.qsort, C.strspn
local order = 1

local function deciding() return order end
local function compare() return deciding() + 0 end
local callback = ffi.cast('int (*)(const void *, const void *)', compare)
local items = ffi.new('int[3]')

local function sorting()
    qsort(items, 3, 4, callback)
    return 1
end
jit.off(sorting)
jit.off(compare)
jit.off(deciding)

local function spanning()
    local sum = 0ULL
    for _ = 1, 12 do sum = sum + strspn('aaab', 'a') end
    return tonumber(sum) + 0
end

local function main()
    return sorting() + spanning()
end

local function prepare()
    jit.opt.start('hotloop=2')
end

return {main = main, prepare = prepare, is_compiled = true, calls = {
    main = 'sorting spanning',
    sorting = 'ffi.__call',
    ['ffi.__call'] = 'compare',
    compare = 'deciding',
    spanning = 'ffi.__call ffi.__add tonumber',
}}
