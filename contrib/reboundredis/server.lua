-- Starts every script. It finds the time in microseconds and the server's condition, and lets the script
-- write to a server that is at maxmemory. KEYS[1] counts the keys that were made while it was.
local call, ceil, floor, max, min = redis.call, math.ceil, math.floor, math.max, math.min
local overdraft, overdraftLife, maxOverdraft = KEYS[1], 60000, 1000
local condition = 0 -- the sum of 1 for a full server and 2 for one that refuses TIME

-- This write changes nothing, but a full server refuses it. Such a server still takes PEXPIRE, and
-- never stops a script that has begun to write.
local probe = redis.pcall('SETRANGE', overdraft, '0', '')
local full = type(probe) == 'table'
if full then
  if not string.find(probe.err, 'OOM') then return probe end
  call('PEXPIRE', overdraft, overdraftLife)
  condition = 1
end

local now = redis.pcall('TIME')
if now.err then -- the time left until a known expiry gives the same clock, to the millisecond
  local made, expiry = call('GET', overdraft), 2 ^ 43
  call('SET', overdraft, made or '0')
  call('PEXPIREAT', overdraft, expiry)
  now = (expiry - call('PTTL', overdraft)) * 1000
  call('PEXPIRE', overdraft, full and made and overdraftLife or 0)
  condition = condition + 2
else
  now = now[1] * 1e6 + now[2]
end

-- Ends the script if a full server has been given too many new keys.
local function makeRoom()
  if not full then return end
  local made = tonumber(call('GET', overdraft) or 0)
  if made >= maxOverdraft then error(probe) end
  call('SET', overdraft, made + 1, 'PX', overdraftLife)
end

