-- Decides a batch of calls. Each account has its keys in KEYS, and in ARGV its rule, whether to note
-- this replica, and runs of calls that are alike. For each account the reply has the count of
-- replicas, and then for each call its delay, or for a refusal the negative of that.
-- Times are microseconds. With "@" in place of the replica's id come an id and a time, for tests.
--
-- The algorithms are branches and not functions, since closures would be made again on each run.
--
--   algorithm          rule: a, b, c                            state: t, u, v, w
--   0 token, 1 leaky   parts in a microsecond; the time that    when all that was taken will have been earned,
--                      a burst takes, and its parts             and its parts; the rule's a; the rule's span
--   2 fixed            limit, period                            the latest window's start, count and length
--   3 sliding          limit, period                            the latest call's time; the total of all calls;
--                                                               the total of those dropped from the log
--
-- A bucket's span is the time that the most calls that it passes at once take at its rate.
-- A sliding window's log holds times, each scored by the total of calls up to and at it.
local call, ceil, max = redis.call, math.ceil, math.max
local id, at, now = ARGV[1], 1, nil
if id == '@' then
  id, now, at = ARGV[2], tonumber(ARGV[3]), 3
else
  local time = call('TIME')
  now = time[1] * 1e6 + time[2]
end
local horizon = 20 * 365 * 86400e6
local slack = 2000 -- milliseconds that a key outlives its use
local reply, replies, k = {0, 0}, 0, 0

while k < #KEYS do
  local key, packed, log = KEYS[k + 1], ARGV[at + 1], KEYS[k + 3]
  local algorithm, a, b, c, span, memory, note, offset = struct.unpack('<ddddddd', packed)
  local t, u, v, w, replicas, expires = 0, 0, 0, 0, 0, 0
  local stored = call('GET', key)
  if stored then t, u, v, w, replicas, expires = struct.unpack('<dddddd', stored) end
  if note == 1 or not stored then
    local seen = KEYS[k + 2]
    call('ZREMRANGEBYSCORE', seen, '-inf', now - memory)
    call('ZADD', seen, now, id)
    call('PEXPIRE', seen, ceil(memory / 1000) + slack)
    replicas = call('ZCARD', seen)
  end
  k, at, replies = k + (algorithm == 3 and 3 or 2), at + 1, replies + 1
  reply[replies] = replicas

  -- Bring the state up to now, and to this rule.
  if algorithm < 2 then
    if t < now then
      t, u = now, 0
    elseif v ~= a or w ~= span then -- stay as spent, in proportion, from the turn of the last call that waits
      local owed = t - now + u / v
      local spent = math.min(owed, w)
      t, u = now + ceil(owed - spent + spent * span / w), 0
    end
    v, w = a, span
  elseif algorithm == 2 then
    if now - t >= v then u = 0 end
    if u == 0 or v ~= b then t = max(now, t) - math.fmod(max(now, t), b) end
    v = b
  elseif not stored then
    call('UNLINK', log)
  end

  local added = 0
  while offset <= #packed do
    local times, cost, costPart, patience
    times, cost, costPart, patience, offset = struct.unpack('<dddd', packed, offset)
    if patience > horizon then patience = horizon end
    local wait = 0
    for _ = 1, times do
      if wait >= 0 then -- after one refusal, the rest of the run get the same
        local nextT, nextU, queueFull = t, u + cost, false
        if algorithm < 2 then
          nextT, nextU = t + cost, u + costPart
          if nextU >= a then nextT, nextU = nextT + 1, nextU - a end
          if algorithm == 0 then
            wait = nextT - b - now + (nextU > c and 1 or 0)
          else
            wait, queueFull = t - now + (u > 0 and 1 or 0), t - now > b or t - now == b and u > c
          end
        elseif algorithm == 2 then
          if nextU > a then nextT, nextU = t + b, cost end
          wait = nextT - now
        else
          local mustGo = nextU - a > v and call('ZRANGEBYSCORE', log, nextU - a, '+inf', 'LIMIT', 0, 1)[1]
          nextT = max(now, t, mustGo and mustGo + b or 0)
          wait = nextT - now
        end
        if wait < 0 then wait = 0 end
        if wait > patience or queueFull then
          wait = -wait
        else
          t, u, added = nextT, nextU, added + 1
          if algorithm == 3 then call('ZADD', log, u, string.format('%.0f', t)) end
        end
      end
      replies = replies + 1
      reply[replies] = wait
    end
  end

  if algorithm == 3 and added > 0 then -- drop more than was added, but never so much as to hold the server up
    local head, old = call('ZRANGE', log, 0, 2 * added, 'WITHSCORES'), 0
    while head[2 * old + 1] and head[2 * old + 1] + b <= now do old = old + 1 end
    if old > 0 then
      v = tonumber(head[2 * old])
      call('ZREMRANGEBYRANK', log, 0, old - 1)
    end
  end
  local needed = algorithm < 2 and t or t + b
  if needed + 1e6 < expires and now < expires and algorithm < 3 then -- leaving the expiry alone is faster
    call('SETRANGE', key, '0', struct.pack('<ddddd', t, u, v, w, replicas))
  else
    local life = ceil(max(needed - now, 0) / 1000) + slack
    call('SET', key, struct.pack('<dddddd', t, u, v, w, replicas, now + life * 1000), 'PX', life)
    if algorithm == 3 then call('PEXPIRE', log, life) end
  end
end
return reply
