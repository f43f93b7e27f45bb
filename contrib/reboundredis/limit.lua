-- Decides a batch of calls. KEYS[2] and KEYS[3] are those of census.lua. ARGV[1] is the replica's id, and
-- ARGV[2] the time after which the callers have stopped waiting, or 0. Times are microseconds.
--
-- Each account then has its keys in KEYS, and one argument, which packGroup writes: its rule, whether to
-- note this replica, the standing that the replica last saw, what it granted alone, its corrections, and runs of like calls.
--
-- The reply is the time, the server's condition and the name's replicas, if they were counted. For each
-- account follow its replicas, whether its state had been lost, its standing, and then for each call its
-- delay, or for a refusal the negative of that. A batch that comes too late gets no more than the first three.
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
-- A bucket's span is the time that the most calls that it passes at once take at its rate, and a
-- window's is its period. The interval is the time that one call takes.
-- The state goes on with the replicas and its expiry. Two more numbers may be missing, since not every
-- release writes them: when the state was made, and how much of a lost state has been put back in it.
local id, deadline = ARGV[1], tonumber(ARGV[2])
local horizon = 20 * 365 * 86400e6
local slack = 2000 -- milliseconds that a key outlives its use
local reply, replies, k = {now, condition, 0, 0, 0, 0, 0, 0, 0}, 3, 3 -- with room for one call
if deadline > 0 and now > deadline then return {now, condition, 0} end

for at = 3, #ARGV do
  local key, seen, packed, log, receipt, settled = KEYS[k + 1], KEYS[k + 2], ARGV[at], nil, nil, nil
  local algorithm, a, b, c, span, interval, memory, note, knownAt, knownUsed, knownFrom, knownUntil, corrections, entries, offset =
    struct.unpack('<dddddddddddddd', packed)
  k = k + 2
  if algorithm == 3 then log, k = KEYS[k + 1], k + 1 end
  if entries > 0 then receipt, k = KEYS[k + 1], k + 1 end
  if corrections > 0 then settled, k = KEYS[k + 1], k + 1 end

  local t, u, v, w, replicas, expires, born, restored = 0, 0, 0, 0, 0, 0, now, 0
  local stored = call('GET', key)
  if stored and #stored >= 64 then
    t, u, v, w, replicas, expires, born, restored = struct.unpack('<dddddddd', stored)
  elseif stored then
    born, t, u, v, w, replicas, expires = 0, struct.unpack('<dddddd', stored)
  end
  local lost = knownUntil > now and (not stored or born > knownAt)
  local logLost = log and u > v and call('EXISTS', log) == 0
  local writes = lost or logLost or offset <= #packed -- an account with no call and no charge is only read
  if not writes then
    replicas = call('ZCARD', seen)
  elseif note == 1 or not stored then
    if not stored then makeRoom() end
    call('ZREMRANGEBYSCORE', seen, '-inf', now - memory)
    call('ZADD', seen, now, id)
    call('PEXPIRE', seen, ceil(memory / 1000) + slack)
    replicas = call('ZCARD', seen)
    if reply[3] == 0 then reply[3] = call('ZCARD', KEYS[2]) end
  end

  -- Bring the state up to now, and to this rule.
  if algorithm < 2 then
    if t < now then
      t, u = now, 0
    elseif v ~= a or w ~= span then -- stay as spent, in proportion, from the turn of the last call that waits
      local owed = t - now + u / v
      local spent = min(owed, w)
      t, u = now + ceil(owed - spent + spent * span / w), 0
    end
    v, w = a, span
  elseif algorithm == 2 then
    if now - t >= v then u = 0 end
    if u == 0 or v ~= b then t = max(now, t) - math.fmod(max(now, t), b) end
    v = b
  elseif not stored then
    if writes then call('UNLINK', log) end
  elseif logLost then -- its calls count from the time of the latest
    v = max(v, u - a)
    call('ZADD', log, u, string.format('%.0f', t))
  end

  -- Put back what was lost. Every replica offers what it saw, and the highest offer counts, once.
  if lost and algorithm < 2 then
    t = max(t, min(t + knownUntil - max(restored, now), now + b))
    restored = max(restored, knownUntil)
  elseif lost then
    local from = max(knownFrom, now)
    if from > knownFrom then knownUsed = ceil(knownUsed * (knownUntil - from) / (knownUntil - knownFrom)) end
    local missing = min(knownUsed, a) - restored
    if missing > 0 and algorithm == 2 then
      u = max(u, min(u + missing, a))
    elseif missing > 0 then
      local calls, parts = {}, min(missing, 16)
      for i = 1, parts do
        calls[2 * i - 1] = min(ceil(from + (knownUntil - from) * i / parts) - b, now)
        calls[2 * i] = floor(missing * i / parts) - floor(missing * (i - 1) / parts)
      end
      t, u = backdate(log, v, calls)
    end
    restored = restored + max(missing, 0)
  end

  -- Charge what the replica granted alone. The receipt holds the total so far, so nothing counts twice.
  if receipt then
    local calls, charged = {}, nil
    charged, offset = struct.unpack('<d', packed, offset)
    charged = max(charged, tonumber(call('GET', receipt) or 0))
    for _ = 1, entries do
      local age, total
      age, total, offset = struct.unpack('<dd', packed, offset)
      local count, turn = total - charged, now - age
      if count > 0 and algorithm < 2 then
        t = max(t, min(t + ceil(count * interval), max(now, turn) + b))
      elseif count > 0 and algorithm == 2 then
        if turn >= now - math.fmod(now, b) then u = max(u, min(u + count, a)) end
      elseif count > 0 and turn + b > now then
        calls[#calls + 1] = turn
        calls[#calls + 1] = count
      end
      charged = max(charged, total)
    end
    if calls[1] then t, u = backdate(log, v, calls) end
    call('SET', receipt, charged, 'PX', ceil(memory / 1000) + slack)
  end

  -- Correct what was charged. A refund counts only as far as its charge still does. A debt goes past the burst.
  if settled then
    local extra, refunds
    offset, extra, refunds = readCorrections(packed, offset, corrections, settled, ceil(memory / 1000) + slack)
    extra = min(extra, floor(max(now + horizon - t, 0) / interval))
    if algorithm < 2 then
      t = t + ceil(extra * interval)
      for _, refund in ipairs(refunds) do t = t - min(floor(refund.amount * interval), refund.ends - now) end
      if t <= now then t, u = now, 0 end
    elseif algorithm == 2 then
      local start = now - math.fmod(now, b)
      local count = u + max(ceil((t - start) / b), 0) * a + extra
      for _, refund in ipairs(refunds) do count = max(count - refund.amount, 0) end
      local ahead = floor(max(count - 1, 0) / a)
      t, u = start + ahead * b, count - ahead * a
    else
      local unused = 0
      if refunds[1] then t, u, unused = refundLog(log, u, v, refunds) end
      if extra > unused then t, u = oweLog(log, t, u, v, a, b, min(extra - unused, 100 * a)) end
    end
  end

  local head = replies
  replies = replies + 5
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
    local oldest, old = call('ZRANGE', log, 0, 2 * added, 'WITHSCORES'), 0
    while oldest[2 * old + 1] and oldest[2 * old + 1] + b <= now do old = old + 1 end
    if old > 0 then
      v = tonumber(oldest[2 * old])
      call('ZREMRANGEBYRANK', log, 0, old - 1)
    end
  end

  -- The standing is how many calls count now, when the first of them stops counting, and when the last does.
  local used, from, needed = 0, now, algorithm < 2 and t or t + b
  if algorithm < 2 then
    used = ceil((t - now) / interval)
  elseif algorithm == 2 and u > 0 then
    local ahead = max(ceil((t - now) / b), 0)
    used, from = u + ahead * a, needed - ahead * b
  elseif algorithm == 3 and u > v and needed > now then
    local first, before = firstAfter(log, v, now - b)
    used, from = u - before, first + b
  end
  reply[head + 1], reply[head + 2] = replicas, (lost or logLost and needed > now) and 1 or 0
  reply[head + 3], reply[head + 4], reply[head + 5] = used, from - now, used > 0 and needed - now or 0

  if writes then
    if needed + 1e6 < expires and now < expires and algorithm < 3 and not lost then -- leaving the expiry alone is faster
      call('SETRANGE', key, '0', struct.pack('<ddddd', t, u, v, w, replicas))
    else
      local life = ceil(max(needed - now, 0) / 1000) + slack
      -- A refund must not end the state before others expect, or they would take it for lost and put it back.
      if algorithm == 3 then life = max(life, floor((expires - now) / 1000)) end
      call('SET', key, struct.pack('<dddddddd', t, u, v, w, replicas, now + life * 1000, born, restored), 'PX', life)
      if algorithm == 3 then call('PEXPIRE', log, life) end
    end
  end

  -- List a key that is a quarter spent and slow to refill, for the replicas that have not met it.
  local owed = algorithm < 2 and t - now or ceil(used * interval)
  if owed > 5e6 and 4 * owed >= span and (added > 0 or lost or receipt or settled) then
    local spent, life = KEYS[3], ceil(owed / 1000) + slack
    call('ZADD', spent, now + owed, key)
    call('ZREMRANGEBYRANK', spent, 0, -129)
    if call('PTTL', spent) < life then call('PEXPIRE', spent, life) end
  end
end
reply[replies + 1] = nil
return reply
