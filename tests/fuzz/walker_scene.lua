-- Builds a stack with every kind of frame for walker_fuzzer.c, and stops at its top.
local park, park_if_compiled = ...

local function interpreted()
  park()
end

local function compiled()
  local call = require('ffi').cast('int (*)(void)', park_if_compiled)
  local steps = {}
  local proxy = setmetatable({}, {__index = function() return call() + 1 end})
  function steps.vararg(...) return proxy.missing + select('#', ...) end
  function steps.outer(n) return steps.vararg(n, n) + 1 end
  local total = 0
  for n = 1, 1e6 do
    if n % 7 ~= 0 then total = total + steps.outer(n) end
  end
  error('the loop was never compiled: ' .. total)
end

local Base = {}
Base.__index = Base

function Base.run(_, ...)
  local top = park_if_compiled and compiled or interpreted
  assert(pcall(top, ...))
end

local function through_metamethod(object)
  return setmetatable({}, {__add = function() object:run(1, 2) end}) + 1
end

local function recurse(depth)
  if depth > 0 then
    recurse(depth - 1)
  else
    coroutine.wrap(function()
      table.sort({1, 2}, function() through_metamethod(setmetatable({}, Base)) end)
    end)()
  end
end

string.gsub('x', '.', function() recurse(2) end)
