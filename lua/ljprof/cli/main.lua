-- The `ljprof` command. bin/ljprof runs this file as a script.
local prefix = arg[0]:match('^(.*)/share/lua/5%.1/ljprof/cli/main%.lua$')
if prefix then
    package.path = prefix .. '/share/lua/5.1/?.lua;' .. package.path
    package.cpath = prefix .. '/lib/lua/5.1/?.so;' .. package.cpath
end

-- Under `run` this process is a host like any other, whose script may also reach core.so from C or from another VM.
if arg[1] ~= 'run' then
    package.loaded['ljprof.core'] = require('ljprof.command')
end

local arguments = require('ljprof.cli.arguments')
local console = require('ljprof.cli.console')

local COMMANDS = {'diagnose', 'run', 'record', 'top', 'stack', 'diff', 'convert', 'view', 'requests', 'jit'}

---@param name string
---@return ljprof.cli.Command
local function load_command(name)
    return require('ljprof.cli.' .. name)
end

---@return string
local function overview()
    local lines = {'Usage: ljprof COMMAND [OPTIONS] ...', ''}
    for _, name in ipairs(COMMANDS) do
        local command = load_command(name)
        lines[#lines + 1] = ('  %-47s %s'):format(name .. ' ' .. command.usage, command.summary)
    end
    return table.concat(lines, '\n') .. "\n\n'ljprof COMMAND --help' lists a command's options.\n"
end

local name, words = arg[1], {unpack(arg, 2)}
if name == 'help' and arg[2] then
    name, words = arg[2], {'--help'}
end
if name == '--help' or name == '-h' or name == 'help' then
    console.finish(overview())
elseif name == '--version' then
    console.finish('ljprof ' .. require('ljprof').version .. '\n')
end
for _, known in ipairs(COMMANDS) do
    if name == known then
        local command = load_command(name)
        if not command.takes_script then
            console.die_on_interrupt()
        end
        -- A tail call, so that no frame of ours is in the profile of a script.
        return command.perform(arguments.parse(name, command, words))
    end
end
console.misuse((name and ("there is no command '%s'"):format(name) or 'a command is missing') .. '\n' .. overview())
