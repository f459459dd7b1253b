-- The files in a history's directory. A segment's time and process are in its name, so a copy makes any past.
local check = require('check')

local segments = {}

function segments.list(directory)
    local pipe, names = assert(io.popen(('ls %s 2>/dev/null'):format(directory))), {}
    for name in pipe:lines() do names[#names + 1] = name:match('^v1%-.*%.pb%.gz$') end
    pipe:close()
    return names
end

-- Returns the length in seconds.
function segments.copy(directory, name, seconds, pid, target)
    local from, to, level = name:match('^v1%-(%d+)%-(%d+)%-.*%-(%d)')
    local start = math.floor(seconds * 1000)
    local copy = ('v1-%.0f-%.0f-%d-0000abcd-%d.pb.gz'):format(start, start + to - from, pid, level)
    check.write((target or directory) .. '/' .. copy, check.read(directory .. '/' .. name))
    return (to - from) / 1000
end

return segments
