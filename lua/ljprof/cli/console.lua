-- What the command says, and how it ends.
local core = require('ljprof.core')
local ffi = require('ffi')

-- Under names of our own, since a profiled script may declare these in its way.
ffi.cdef([[
    int ljprof_isatty(int descriptor) asm("isatty");
    int ljprof_access(const char *path, int mode) asm("access");
    void *ljprof_signal(int number, void *handler) asm("signal");
]])

local EINVAL, SIGINT, STDOUT, STDERR, WRITABLE = 22, 2, 1, 2, 2
local FAILURE, MISUSE = 1, 2

local console = {}

console.is_terminal = ffi.C.ljprof_isatty(STDERR) == 1
console.prints_to_terminal = ffi.C.ljprof_isatty(STDOUT) == 1

---Names from a profile or a server must not steer the terminal.
---@param text string
---@return string
function console.plain(text)
    return (text:gsub('[%z\1-\9\11-\31\127]', ' '):gsub('\194[\128-\159]', ' '))
end

---@param value string|number|boolean
---@return string
function console.to_json(value)
    if type(value) == 'number' then
        return (('%.6f'):format(value):gsub('%.?0+$', ''):gsub('^%-0$', '0'))
    elseif type(value) == 'boolean' then
        return tostring(value)
    end
    ---@param character string
    ---@return string
    local function escape(character)
        return ('\\u%04x'):format(character:byte(-1))
    end
    return '"' .. value:gsub('["\\]', '\\%0'):gsub('[%z\1-\31\127]', escape):gsub('\194[\128-\159]', escape) .. '"'
end

---@param rows table<string, any>[]
---@param keys string[] in the order in which to write them
---@return string list with an object on each line
function console.to_json_rows(rows, keys)
    local lines = {}
    for i, row in ipairs(rows) do
        local members = {}
        for j, key in ipairs(keys) do
            members[j] = ('"%s": %s'):format(key, console.to_json(row[key]))
        end
        lines[i] = '\n  {' .. table.concat(members, ', ') .. '}'
    end
    return '[' .. table.concat(lines, ',') .. '\n]'
end

---@param message string
function console.say(message)
    io.stderr:write('ljprof: ', console.plain(message):gsub('\n$', ''), '\n')
end

---@param message string
function console.fail(message)
    console.say(message)
    os.exit(FAILURE)
end

---@param message string
function console.misuse(message)
    console.say(message)
    os.exit(MISUSE)
end

---Prints the result, and exits.
---@param text string
---@param status? integer
function console.finish(text, status)
    local _, failure = io.stdout:write(text)
    local _, late_failure = io.stdout:flush()
    if failure or late_failure then
        console.fail('standard output: ' .. (failure or late_failure))
    end
    os.exit(status or 0)
end

---Passes on the results of a call to the module, or exits with its error.
---@generic T
---@param result T?
---@param detail any the message of a failure
---@param errno integer?
---@return T, any
function console.check(result, detail, errno)
    if result == nil then
        (errno == EINVAL and console.misuse or console.fail)(detail)
    end
    return result, detail
end

---@param report ljprof.Report
---@param source? string to name, where there are several
function console.warn(report, source)
    for _, warning in ipairs(report.warnings) do
        console.say('warning: ' .. (source and source .. ': ' or '') .. warning)
    end
end

---Fails now, rather than after the work, if a file could not be saved there.
---@param path string
local function check_writable(path)
    local directory = path:match('^(.*/)') or '.'
    if ffi.C.ljprof_access(path .. '/', 0) == 0 then
        console.fail(path .. ': is a directory')
    elseif ffi.C.ljprof_access(path, WRITABLE) ~= 0 and ffi.C.ljprof_access(directory, WRITABLE) ~= 0 then
        console.fail(('%s: the directory is missing, or cannot be written'):format(path))
    end
end

---Where and how to save, as options of an export. It fails now if that cannot work.
---@param options table<string, any>
---@return {path: string?, format: string?} output without a path for standard output
function console.choose_output(options)
    local output = {path = options.output or 'profile.pb.gz', format = options.format}
    if output.path == '-' then
        output = {format = options.format or (console.prints_to_terminal and 'folded' or 'pprof')}
    end
    console.check(core.check_query(output))
    if output.path then
        check_writable(output.path)
    end
    return output
end

---Has Ctrl-C end the process at once, without a Lua traceback.
function console.die_on_interrupt()
    ffi.C.ljprof_signal(SIGINT, nil)
end

return console
