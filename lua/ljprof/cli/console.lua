-- What the command says, and how it ends.
local ffi = require('ffi')

-- Under names of our own, since a profiled script may declare these in its way.
ffi.cdef([[
    int ljprof_isatty(int descriptor) asm("isatty");
    int ljprof_access(const char *path, int mode) asm("access");
    void *ljprof_signal(int number, void *handler) asm("signal");
]])

local EINVAL, SIGINT, STDERR, WRITABLE = 22, 2, 2, 2
local FAILURE, MISUSE = 1, 2

local console = {}

console.is_terminal = ffi.C.ljprof_isatty(STDERR) == 1

---Names from a profile or a server must not steer the terminal.
---@param text string
---@return string
function console.plain(text)
    return (text:gsub('[%z\1-\9\11-\31\127]', ' '):gsub('\194[\128-\159]', ' '))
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
function console.finish(text)
    local _, failure = io.stdout:write(text)
    local _, late_failure = io.stdout:flush()
    if failure or late_failure then
        console.fail('standard output: ' .. (failure or late_failure))
    end
    os.exit(0)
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
function console.warn(report)
    for _, warning in ipairs(report.warnings) do
        console.say('warning: ' .. warning)
    end
end

---Fails now, rather than after the work, if a file could not be saved there.
---@param path string
function console.check_writable(path)
    local directory = path:match('^(.*/)') or '.'
    if ffi.C.ljprof_access(path .. '/', 0) == 0 then
        console.fail(path .. ': is a directory')
    elseif ffi.C.ljprof_access(path, WRITABLE) ~= 0 and ffi.C.ljprof_access(directory, WRITABLE) ~= 0 then
        console.fail(('%s: the directory is missing, or cannot be written'):format(path))
    end
end

---Has Ctrl-C end the process at once, without a Lua traceback.
function console.die_on_interrupt()
    ffi.C.ljprof_signal(SIGINT, nil)
end

return console
