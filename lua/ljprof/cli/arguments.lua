-- Parses a command's words, and explains them.
local console = require('ljprof.cli.console')
local core = require('ljprof.core')

---@class ljprof.cli.Command
---@field usage string
---@field summary string
---@field details? string
---@field options string[] keys of OPTIONS
---@field least? integer operands; both are 1 by default
---@field most? number
---@field takes_script? boolean all after the first operand is the script's
---@field perform fun(options: table<string, any>, operands: string[])

---@class ljprof.cli.Option
---@field short? string
---@field value? string a switch has none
---@field label? string in the help, in place of a long `value`
---@field help string
---@field is_number? boolean
---@field unit_ns? number of a number that may also be given with a unit of time

---@type table<string, ljprof.cli.Option>
local OPTIONS = {
    output = {short = 'o', value = 'FILE', help = 'where to save; - is standard output; the default is profile.pb.gz'},
    format = {short = 'f', value = 'NAME', help = 'pprof, sysprof, folded, speedscope, html or svg'},
    duration = {short = 'd', value = 'SECONDS', unit_ns = 1e9, help = 'how long to record: 30, 2m; the default is 10'},
    interval = {short = 'i', value = 'MS', unit_ns = 1e6, help = 'time between samples: .5, 2ms; the default is 10'},
    clock = {value = 'cpu|wall|request', help = 'wall also counts blocked time; request is the time of requests'},
    parked = {help = 'where each fiber or request waits now'},
    request = {value = 'ID', is_number = true, help = "one of the slow requests that 'ljprof requests' lists"},
    heap = {value = 'live|allocated|retained|native', label = 'VIEW',
        help = "bytes, not time: live, allocated or retained of Lua's heap, or native of malloc"},
    ['max-pause'] = {value = 'MS', unit_ns = 1e6,
        help = 'how long a snapshot of the heap may pause a server; the default is 100'},
    snapshot = {help = 'also take two snapshots of the heap, to name what holds a leak'},
    every = {value = 'BYTES', is_number = true, help = 'with --heap, bytes between samples; the default is 524288'},
    jit = {help = "also record what is not compiled, for 'ljprof jit'"},
    from = {value = 'TIME', help = "from a history: -10m, 03:12, RFC 3339 or Unix seconds"},
    to = {value = 'TIME', help = 'the end of that window; the default is now'},
    label = {value = 'KEY:VALUE', help = 'keep only the samples with this label'},
    worker = {value = 'PID', is_number = true, help = "ask only this worker of a server's group"},
    pid = {value = 'PID', is_number = true, help = 'read this process from outside, in place of a URL'},
    children = {help = 'with --pid, also its descendants, such as the workers of nginx'},
    threads = {help = 'with --pid, also the threads that run no Lua'},
    cacert = {value = 'FILE', help = 'the certificates to trust for https'},
    count = {short = 'n', value = 'N', is_number = true, help = 'how many rows to list; the default is 20'},
    sort = {value = 'self|total', help = 'the order; the default is self'},
    native = {help = "show every frame, also start-up and the VM's internals"},
    lines = {help = 'a row for each line, not each function'},
    by = {value = 'LABEL', help = 'a row for each value of this label'},
    compiled = {help = 'show how much of self ran compiled; the default on a terminal'},
    json = {help = 'print JSON, by default with all rows'},
    ['fail-over'] = {value = 'POINTS', is_number = true, help = 'exit with 3 if a share has grown by more than this'},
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
        local value = option.label or option.value or ''
        lines[#lines + 1] = ('  %-3s %-24s %s'):format(short, '--' .. key .. ' ' .. value, option.help)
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
        local value = word:match('^%-%-' .. key:gsub('%-', '%%-') .. '=(.*)')
            or (short and word:match('^%-' .. short .. '(.+)'))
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
    local is_number = option.is_number or option.unit_ns
    local ns = option.unit_ns and core.parse_duration({text = text})
    local value = ns and ns / option.unit_ns or is_number and tonumber(text or '') or text
    local is_choice = not option.value:find('|')
        or ('|' .. option.value .. '|'):find('|' .. (text or '') .. '|', 1, true)
    if not text or text == '' then
        console.misuse(('option --%s needs a value: %s'):format(key, option.value))
    elseif is_number and (type(value) ~= 'number' or value - value ~= 0) then
        console.misuse(("option --%s is '%s', but must be a number%s"):format(key, text,
            option.unit_ns and ', or have a unit as in 10ms, 30s or 2m' or ''))
    elseif not is_choice then
        console.misuse(("option --%s is '%s', but must be %s"):format(key, text, option.value:gsub('|', ' or ')))
    end
    return value
end

---Standard input can be read only once.
---@param paths string[]
function arguments.check_inputs(paths)
    local count = 0
    for _, path in ipairs(paths) do
        count = count + (path == '-' and 1 or 0)
    end
    if count > 1 then
        console.misuse('only one input can be -, which is standard input')
    end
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
            if key and not OPTIONS[key].value then
                options[key] = not value or console.misuse(('option --%s takes no value'):format(key))
            elseif key then
                options[key] = read_value(key, value or table.remove(words, 1))
            else
                console.misuse(("there is no option '%s'"):format(word) .. hint)
            end
        end
    end
    if options.pid and #operands > 0 then
        console.misuse(("option --pid stands in place of '%s'"):format(operands[1]))
    elseif not options.pid and (options.children or options.threads) then
        console.misuse('--children and --threads need --pid')
    elseif not options.pid and #operands < (command.least or 1) or #operands > (command.most or 1) then
        console.misuse(('usage: ljprof %s %s'):format(name, command.usage) .. hint)
    end
    if (options.count or 1) < 1 then
        console.misuse(('option --count is %s, but must be at least 1'):format(options.count))
    end
    if options['max-pause'] and options.heap ~= 'retained' and not options.snapshot then
        console.misuse('option --max-pause needs ' .. (name == 'diagnose' and '--snapshot' or '--heap retained'))
    end
    return options, operands
end

return arguments
