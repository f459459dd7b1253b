-- Adds up a profile's samples by function, by line or by label.
local profiles = require('ljprof.cli.profile')

--- Of `enum vm_state`.
local TRACE, FIRST_WAIT, PARKED = 9, 11, 13
--- Of `enum function_role` and `enum frame_display`.
local COMPILED, FOLDED, KEPT, OUTERMOST = 0, 0, 1, 2

--- Shows the empty stack, and so holds all that is under no outermost frame.
local NO_LUA_CALLER = '[no Lua caller]'

---@class ljprof.cli.Row
---@field text string as shown, and different in each row
---@field name string
---@field file string
---@field line integer
---@field id? integer of the function
---@field self number
---@field total number in which recursion counts once
---@field compiled number the part of `self` that ran in a trace
---@field waiting number the part of `self` that did not run

local rows = {}

---@return ljprof.cli.Row[] list
---@return fun(text: string, name?: string, file?: string, line?: integer): ljprof.cli.Row intern
local function new_list()
    local list, by_text = {}, {}
    return list, function(text, name, file, line)
        if not by_text[text] then
            list[#list + 1] = {
                text = text, name = name or text, file = file or '', line = line or 0,
                self = 0, total = 0, compiled = 0, waiting = 0,
            }
            by_text[text] = list[#list]
        end
        return by_text[text]
    end
end

---@param profile ljprof.cli.Profile
---@param column integer[] of the samples
---@param row_of ljprof.cli.Row[] by that column's value
---@param parked_row_of? ljprof.cli.Row[] likewise, where it differs for a parked sample
local function add_self(profile, column, row_of, parked_row_of)
    for sample, count in ipairs(profile.samples.count) do
        local state = profile.samples.state[sample]
        local row = state == PARKED and parked_row_of and parked_row_of[column[sample]] or row_of[column[sample]]
        row.self = row.self + count
        row.compiled = row.compiled + (state == TRACE and count or 0)
        row.waiting = row.waiting + (state >= FIRST_WAIT and count or 0)
    end
end

---@param profile ljprof.cli.Profile
---@param parents integer[] by stack, the one that is shown as its caller, or -1
---@param own_rows table<integer, ljprof.cli.Row|false> by stack, unless its innermost frame is folded
local function add_totals(profile, parents, own_rows)
    local totals, first_callees, next_siblings = {}, {}, {}
    for stack = -1, #parents do
        totals[stack], first_callees[stack], next_siblings[stack] = 0, false, false
    end
    for sample, stack in ipairs(profile.samples.stack) do
        totals[stack] = totals[stack] + profile.samples.count[sample]
    end
    for stack = #parents, 0, -1 do
        local parent = parents[stack]
        totals[parent] = totals[parent] + totals[stack]
        first_callees[parent], next_siblings[stack] = stack, first_callees[parent]
    end
    -- Depth first, with each row's outermost call on the current path.
    local calls, stack = {}, first_callees[-1]
    while stack do
        local row = own_rows[stack]
        if row and not calls[row] then
            calls[row], row.total = stack, row.total + totals[stack]
        end
        local following = first_callees[stack]
        while not following and stack ~= -1 do
            if calls[own_rows[stack]] == stack then
                calls[own_rows[stack]] = false
            end
            following, stack = next_siblings[stack], parents[stack]
        end
        stack = following
    end
end

---@param list ljprof.cli.Row[]
---@return ljprof.cli.Row[]
local function keep_sampled(list)
    local kept = {}
    for _, row in ipairs(list) do
        kept[#kept + 1] = row.total > 0 and row or nil
    end
    return kept
end

---@param profile ljprof.cli.Profile
---@param options {native?: boolean, lines?: boolean}
---@return ljprof.cli.Row[]
function rows.by_code(profile, options)
    local list, intern = new_list()
    local frame_rows = {}
    for frame, id in ipairs(profile.frames['function']) do
        local text, line = profiles.text_of(profile, id), profile.frames.line[frame]
        local name, file, first_line = profiles.describe(profile, id)
        frame_rows[frame] = options.lines and line > 0
            and intern(('%s (%s:%d)'):format(name, file, line), name, file, line)
            or intern(text, name, file, first_line)
        frame_rows[frame].id = frame_rows[frame].id or id
    end
    local keeps_all = options.native or profile.report.view == 'retained'
    ---@type table<integer, ljprof.cli.Row|false>
    local own_rows = {[0] = intern(NO_LUA_CALLER)}
    -- Every wait ends in the same few frames, so it counts for the innermost Lua function.
    local parents, shown_rows, lua_rows = {[0] = -1}, {}, {}
    shown_rows[0] = own_rows[0]
    for stack, caller in ipairs(profile.stacks.caller) do
        local frame, display = profile.stacks.frame[stack], profile.stacks.display[stack]
        local id = profile.frames['function'][frame]
        if keeps_all then
            -- Compiled code is still its function's own time.
            display = caller == 0 and OUTERMOST or (profile.functions.role[id] == COMPILED and FOLDED or KEPT)
        end
        parents[stack] = display == OUTERMOST and -1 or caller
        own_rows[stack] = display ~= FOLDED and frame_rows[frame]
        shown_rows[stack] = own_rows[stack] or shown_rows[caller]
        local kind = profile.functions.kind[id]
        lua_rows[stack] = not options.native and kind == profiles.LUA and own_rows[stack] or lua_rows[caller]
    end
    add_self(profile, profile.samples.stack, shown_rows, lua_rows)
    add_totals(profile, parents, own_rows)
    return keep_sampled(list)
end

---@param profile ljprof.cli.Profile
---@param key string
---@return ljprof.cli.Row[]
function rows.by_label(profile, key)
    local list, intern = new_list()
    local labels, row_of = profile.labels, {[0] = intern(('[no %s]'):format(key))}
    for set, rest in ipairs(labels.rest) do
        row_of[set] = profile.strings[labels.key[set]] == key and intern(profile.strings[labels.value[set]])
            or row_of[rest]
    end
    add_self(profile, profile.samples.labels, row_of)
    for _, row in ipairs(list) do
        row.total = row.self
    end
    return keep_sampled(list)
end

return rows
