-- Spends its time in LuaJIT's traces, half of it under string.gsub's C code, and writes their perf map.
-- Then it says "done", and waits for a line.
local ffi, util = require("ffi"), require("jit.util")
ffi.cdef("int getpid(void);")

local phase = "plain"
local map = assert(io.open("/tmp/perf-" .. ffi.C.getpid() .. ".map", "w"))
map:setvbuf("line")
jit.attach(function(what, trace)
  if what ~= "stop" then return end
  local code, address = util.tracemc(trace)
  map:write(("%x %x TRACE_%d::%s\n"):format(address, #code, trace, phase))
end, "trace")

local function plain()
  local sum = 0
  for i = 1, 1e6 do sum = sum + i % 7 end
  return sum
end

-- It has more live values than registers, so its traces move the stack pointer, and it has side traces and a C call.
local function spilling()
  local a, b, c, d, e, f, g, h, j, k, l, m, n, o, p, q, r, s = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
  for i = 1, 1e5 do
    a, b, c, d, e, f, g, h, j = a + i, b + a, c + b, d + c, e + d, f + e, g + f, h + g, j + h
    if i % 3 == 0 then
      k, l, m, n, o = k + math.sin(i), l + k, m + l, n + m, o + n
    else
      p, q, r, s = p + o, q + p, r + q, s + r
    end
  end
  return a + b + c + d + e + f + g + h + j + k + l + m + n + o + p + q + r + s
end

local function spin(work)
  local finish = os.clock() + 0.2
  while os.clock() < finish do work() end
end

spin(plain)
phase = "spilling"
string.gsub("x", "x", function() spin(spilling) end)
print("done")
io.stdout:flush()
io.read()
