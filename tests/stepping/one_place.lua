-- One signal at one chosen instruction, in each state of the VM. Runs under the stepper.
local check = require('check')
local ffi = require('ffi')
local ljprof = require('ljprof')
local stacks = require('stacks')
local stepped = require('stepped')
local util = require('jit.util')

local function address_of(object)
    return tonumber(('%p'):format(object))
end

local function warm(body)
    check.reset_compiler()
    for _ = 1, 3 do body() end
end

-- The VM's state is the word that holds a trace's number on that trace, and is negative in C.
local function find_state_word()
    local anchored = coroutine.create(print)
    local thread = ffi.cast('uintptr_t', address_of(anchored))
    local global = ffi.abi('gc64') and ffi.cast('uint64_t *', thread)[2] or ffi.cast('uint32_t *', thread)[2]
    local words, size = ffi.cast('int32_t *', global), 1024
    local on_trace, in_c = ffi.new('int32_t[256]'), ffi.new('int32_t[256]')
    -- The loop must not allocate: in some phases of the collector, a trace that does exits to the interpreter.
    warm(function()
        for _ = 1, 200 do ffi.copy(on_trace, words, size) end
    end)
    ffi.copy(in_c, words, size)
    for i = 0, 255 do
        if on_trace[i] > 0 and on_trace[i] < 99 and in_c[i] < 0 and in_c[i] > -9 then
            return tonumber(global) + 4 * i, in_c[i]
        end
    end
    error('no state word')
end

local state_word, state_in_c = find_state_word()

-- Returns the stack of the one sample, after checking its state; nil if the place was not reached.
local function sample(state, body, ...)
    local order, sent = {...}, 0
    local counts, total = stacks.steered(function() sent = stepped.run(body, unpack(order)) end)
    check.equal(total, sent)
    if sent > 0 then
        check.equal(sent, 1)
        check.equal(ljprof.report().vmstate[state], 1)
        return (next(counts):gsub(' %b()', ''))
    end
end

local function ends_with(stack, frames)
    check.equal(assert(stack, 'the place was not reached'):sub(-#frames), frames)
end

check.test('FFUNC: each instruction of tostring, and of its return path', function()
    local function caller()
        local text = tostring('text')
        return text
    end
    jit.off()
    local delay = 0
    -- The stepper gives up once the caller's base is back, which is after the result has replaced the function.
    for stack in function() return sample('FFUNC', caller, 'in function', address_of(tostring), 0, delay) end do
        ends_with(stack, ';caller;tostring')
        delay = delay + 1
    end
    assert(delay >= 15, delay)
end)

check.test('LFUNC', function()
    local function callee() end
    local function caller() callee() end
    jit.off()
    ends_with(sample('LFUNC', caller, 'in function', address_of(callee), 0, 1), ';caller;callee')
end)

check.test('CFUNC', function()
    local function caller() stepped.nothing() end
    ends_with(sample('CFUNC', caller, 'at code', util.funcinfo(stepped.nothing).addr, 0), ';caller;stepped_nothing')
end)

check.test('INTERP: on the way into the VM', function()
    check.contains(sample('INTERP', function() end, 'at value', state_word, -1, 0), ';stepped_run')
end)

local function looping()
    local x = 0
    for i = 1, 100 do x = x + i end
    return x
end

check.test('TRACE', function()
    warm(looping)
    local code, address = util.tracemc(1)
    ends_with(sample('TRACE', looping, 'at code', address % 2 ^ 47, #code, 5), ';looping;[compiled]')
end)

check.test('GC', function()
    local function collecting() collectgarbage('step') end
    check.contains(sample('GC', collecting, 'at value', state_word, state_in_c - 1, 5),
        ';collecting;collectgarbage;[GC];')
end)

check.test('EXIT', function()
    warm(looping)
    ends_with(sample('EXIT', looping, 'at value', state_word, state_in_c - 2, 5), ';looping;[trace exit]')
end)

for offset, state in ipairs({'RECORD', 'OPT', 'ASM'}) do
    check.test(state, function()
        check.reset_compiler()
        check.contains(sample(state, looping, 'at value', state_word, state_in_c - 2 - offset, 3),
            ';looping;[JIT compiler];')
    end)
end

check.done()
