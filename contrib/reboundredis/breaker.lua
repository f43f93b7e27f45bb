-- Carries out a batch of operations on one name's breakers. KEYS[2] maps each key to its record, and
-- KEYS[3] scores each key by when it last opened or closed. Times are microseconds.
--
-- A record has its spell, which is that score, the time at which it stops being open (0 when it is
-- closed), and its probes: for each id, when its lease ends, or 0 once it has passed. It may have a wait,
-- which is how long the next failed probe opens it for. Without one, that is the time from its spell until it stops being open.
-- If an early probe has interrupted its wait, resume is when that was to end, and a failed probe opens it only until then.
--
-- Each operation is five arguments: a verb, a key, an id and two numbers. Its reply is the epoch, which
-- changes when the server loses its data, whether a claim was granted, and then for each breaker that it
-- concerns the key, the spell and the time still open (-1 when it is closed). The server's condition
-- follows the last reply.
local records, log = KEYS[2], KEYS[3]
local keep = 600e6 -- after a breaker closes or could have
local life = keep

local epoch = tonumber(call('HGET', records, '#'))
if not epoch or call('EXISTS', log) == 0 and call('HLEN', records) > 1 then -- neither is of use alone
  epoch = now
  call('UNLINK', records, log)
  call('HSET', records, '#', now)
end

local function load(key)
  local packed = call('HGET', records, key)
  return packed and cmsgpack.unpack(packed)
end

local function save(key, r) call('HSET', records, key, cmsgpack.pack(r)) end

local function waitOf(r) return r and (r.wait or r.openUntil - r.spell) or 0 end

local function enter(key, openUntil, wait)
  local latest = tonumber(call('ZRANGE', log, -1, -1, 'WITHSCORES')[2]) or 0
  local r = {spell = max(now, latest + 1), openUntil = openUntil, wait = wait, probes = {}}
  call('ZADD', log, r.spell, key)
  save(key, r)
  life = max(life, openUntil - now + keep)
  for _, old in ipairs(call('ZRANGEBYSCORE', log, '-inf', now - keep, 'LIMIT', 0, 8)) do
    local was = load(old)
    if not was or was.openUntil < now - keep then
      call('HDEL', records, old)
      call('ZREM', log, old)
    end
  end
  return r
end

-- The probes that have passed, and those that hold a slot, which includes them.
local function count(r)
  local passed, held = 0, 0
  for _, lease in pairs(r.probes) do
    if lease == 0 then passed = passed + 1 end
    if lease == 0 or lease > now then held = held + 1 end
  end
  return passed, held
end

local function describe(reply, key, r)
  if r then
    local n = #reply
    reply[n + 1], reply[n + 2], reply[n + 3] = key, r.spell, r.openUntil == 0 and -1 or max(r.openUntil - now, 0)
  end
end

-- The client may send an operation twice, so each changes nothing the second time.
local replies = {}
for at = 1, #ARGV, 5 do
  local verb, key, id, a, b = ARGV[at], ARGV[at + 1], ARGV[at + 2], tonumber(ARGV[at + 3]), tonumber(ARGV[at + 4])
  local reply, r = {epoch, 0}, verb ~= 'poll' and load(key)
  if not r and (verb == 'trip' or verb == 'claim' or verb == 'reset') then makeRoom() end
  if verb == 'poll' then -- at most b changes after the spell a
    for _, changed in ipairs(call('ZRANGEBYSCORE', log, a + 1, '+inf', 'LIMIT', 0, b)) do
      describe(reply, changed, load(changed))
    end
  elseif verb == 'trip' then -- for the time a more, having opened the time b ago; a closing since then stands
    if not r or r.openUntil <= now and (r.openUntil > 0 or r.spell <= now - b) then
      r = enter(key, now + a, max(a + b, waitOf(r)))
    end
  elseif verb == 'reset' then
    if not r or r.openUntil > 0 then r = enter(key, 0) end
  elseif verb == 'recovered' then -- by a replica's own probes, while it was cut off
    if r and r.openUntil > 0 and r.openUntil <= now then r = enter(key, 0) end
  elseif verb == 'wake' then -- a replica's early probe succeeded, which interrupts the wait of the spell a
    if r and r.spell == a and r.openUntil > now then
      local resume = r.openUntil
      r = enter(key, now, waitOf(r))
      r.resume = resume
      save(key, r)
    end
  elseif verb == 'claim' then -- one of a slots, where the claimant's longest wait is b
    if not r then -- only the claimant knows that it was open, so no poll is to report it
      r = {spell = now, openUntil = now, probes = {}}
      call('ZADD', log, 0, key)
    end
    r.openUntil = min(r.openUntil, max(r.spell + b, now))
    local passed, held = count(r)
    if passed >= a then
      r = enter(key, 0)
    elseif r.openUntil > 0 and r.openUntil <= now and (r.probes[id] or held < a) then
      r.probes[id], reply[2] = r.probes[id] or now + max(b, 60e6), 1
      save(key, r)
    end
  elseif r and r.probes[id] then -- a probe's result, where a must pass; a failure opens it for as long as all its waits so far, from a to b
    if verb == 'failure' and (r.resume or 0) > now then
      r = enter(key, min(r.resume, now + b), waitOf(r))
    elseif verb == 'failure' then
      local wait = min(max(waitOf(r), a), b)
      r = enter(key, now + wait, min(2 * wait, b))
    else
      r.probes[id] = verb == 'success' and 0 or nil
      if count(r) >= a then r = enter(key, 0) else save(key, r) end
    end
  end
  describe(reply, key, r)
  replies[#replies + 1] = reply
end

for _, key in ipairs({records, log}) do
  local left = call('PTTL', key)
  if left ~= -2 and left < (life - keep / 10) / 1000 then call('PEXPIRE', key, ceil(life / 1000)) end
end
replies[#replies + 1] = condition
return replies
