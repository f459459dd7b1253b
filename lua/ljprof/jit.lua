-- Tells which code the compiler has given up on, and why. A failure returns nil, a message and an errno value.
local core = require('ljprof.core')
-- Loaded now, so that a start over HTTP reads no file on the application's thread.
require('ljprof.trace_events')

---@class ljprof.JitSite
---@field function string
---@field file string
---@field line integer where the trace starts
---@field state 'blacklisted'|'aborting'|'stitched'|'off'
---@field share number percent of the CPU samples
---@field reason string
---@field at? {file: string, line: integer} where it fails, if that is known
---@field aborts integer
---@field advice string

---@class ljprof.JitReport
---@field enabled boolean the compiler is on
---@field running boolean its events are being recorded
---@field traces integer
---@field flushes integer
---@field cpu_seconds number of the samples that rank the sites
---@field warnings string[]
---@field sites ljprof.JitSite[] the costliest first

return {
    ---@type fun(): true?, string?, integer?
    start = core.jit_start,
    ---@type ljprof.Stop
    stop = core.jit_stop,
    ---@type fun(): ljprof.JitReport?, string?, integer?
    report = core.jit_report,
}
