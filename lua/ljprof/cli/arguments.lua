-- Parses a command's words, and explains them.
local console = require('ljprof.cli.console')

---@class ljprof.cli.Command
---@field usage string
---@field summary string
---@field details? string
---@field options string[] keys of OPTIONS
---@field least integer operands
---@field most? integer
---@field takes_script? boolean all after the first operand is the script's
---@field perform fun(options: table<string, any>, operands: string[])

---@type table<string, {short?: string, value: string, help: string, is_number?: boolean}>
local OPTIONS = {
    output = {short = 'o', value = 'FILE', help = 'where to save; the default is profile.pb.gz'},
    format = {short = 'f', value = 'NAME', help = 'pprof, sysprof, folded, speedscope, html or svg'},
    duration = {short = 'd', value = 'SECONDS', is_number = true, help = 'how long to record; the default is 10'},
    interval = {short = 'i', value = 'MS', is_number = true, help = 'time between samples; the default is 10'},
    clock = {value = 'cpu|wall', help = 'wall also counts the time spent blocked'},
    heap = {value = 'live|allocated', help = "bytes of the Lua heap, not time"},
    every = {value = 'BYTES', is_number = true, help = 'with --heap, bytes between samples; the default is 524288'},
    from = {value = 'TIME', is_number = true, help = "from the server's history: Unix seconds, or -60 for 60 s ago"},
    to = {value = 'TIME', is_number = true, help = 'the end of that window; the default is now'},
    label = {value = 'KEY:VALUE', help = 'keep only the samples with this label'},
    worker = {value = 'PID', is_number = true, help = "ask only this worker of a server's group"},
    cacert = {value = 'FILE', help = 'the certificates to trust for https'},
    count = {short = 'n', value = 'N', is_number = true, help = 'how many functions to list; the default is 20'},
    sort = {value = 'self|total', help = 'the order; the default is self'},
    port = {short = 'p', value = 'PORT', is_number = true, help = 'on 127.0.0.1; by default a free one'},
}

local arguments = {}

---@param name string
---@param command ljprof.cli.Command
---@return string
local function help(name, command)
    local lines = {('Usage: ljprof %s %s'):format(name, command.usage), '', command.details or command.summary, ''}
    for _, key in ipairs(command.options) do
        local option = OPTIONS[key]
        local short = option.short and '-' .. option.short .. ',' or ''
        lines[#lines + 1] = ('  %-3s %-22s %s'):format(short, '--' .. key .. ' ' .. option.value, option.help)
    end
    return table.concat(lines, '\n') .. '\n'
end

---@param command ljprof.cli.Command
---@param word string
---@return string? key, string? value if it is in the same word
local function find_option(command, word)
    for _, key in ipairs(command.options) do
        local short = OPTIONS[key].short
        if word == '--' .. key or (short and word == '-' .. short) then
            return key, nil
        end
        local value = word:match('^%-%-' .. key .. '=(.*)') or (short and word:match('^%-' .. short .. '(.+)'))
        if value then
            return key, value
        end
    end
    return nil, nil
end

---@param key string
---@param text string?
---@return string|number|nil
local function read_value(key, text)
    local option = OPTIONS[key]
    local value = option.is_number and tonumber(text or '') or text
    local is_choice = not option.value:find('|')
        or ('|' .. option.value .. '|'):find('|' .. (text or '') .. '|', 1, true)
    if not text or text == '' then
        console.misuse(('option --%s needs a value: %s'):format(key, option.value))
    elseif option.is_number and (type(value) ~= 'number' or value - value ~= 0) then
        console.misuse(("option --%s is '%s', but must be a number"):format(key, text))
    elseif not is_choice then
        console.misuse(("option --%s is '%s', but must be %s"):format(key, text, option.value:gsub('|', ' or ')))
    end
    return value
end

---Exits for --help, and for words that do not fit.
---@param name string
---@param command ljprof.cli.Command
---@param words string[]
---@return table<string, any> options, string[] operands
function arguments.parse(name, command, words)
    local options, operands, takes_options = {}, {}, true
    local hint = ("; see 'ljprof %s --help'"):format(name)
    while #words > 0 do
        local word = table.remove(words, 1)
        if not takes_options or not word:find('^%-.') then
            operands[#operands + 1] = word
            takes_options = takes_options and not command.takes_script
        elseif word == '--' then
            takes_options = false
        elseif word == '--help' or word == '-h' then
            console.finish(help(name, command))
        else
            local key, value = find_option(command, word)
            if key then
                options[key] = read_value(key, value or table.remove(words, 1))
            else
                console.misuse(("there is no option '%s'"):format(word) .. hint)
            end
        end
    end
    if #operands < command.least or #operands > (command.most or math.huge) then
        console.misuse(('usage: ljprof %s %s'):format(name, command.usage) .. hint)
    end
    return options, operands
end

return arguments
