local ffi = require('ffi')

ffi.cdef('int compressor_start(unsigned rounds);')

local compressor = ffi.load(package.searchpath('compressor', package.cpath))

return function(host)
    assert(compressor.compressor_start(host.is_fixed and 1e4 or 5e7) == 0)
    return function() return compressor end
end
