-- Corrections to what calls were charged. Each has a number, an amount, and for a refund the time of the turn
-- that was charged, the time when that stops counting, and how much of it takes back an extra cost.

-- Returns the offset after the corrections, the sum of the extra costs, and the refunds that still count. The
-- receipt holds the last number that was applied, so none counts twice.
local function readCorrections(packed, offset, count, receipt, life)
  local last, extra, refunds = tonumber(call('GET', receipt) or 0), 0, {}
  for _ = 1, count do
    local number, amount, turn, ends, undoes
    number, amount, turn, ends, undoes, offset = struct.unpack('<ddddd', packed, offset)
    if number > last and amount > 0 then
      extra = extra + amount
    elseif number > last and ends > now then
      refunds[#refunds + 1] = {amount = -amount, turn = turn, ends = ends, undoes = undoes}
    end
    last = max(last, number)
  end
  call('SET', receipt, last, 'PX', life)
  return offset, extra, refunds
end

-- Takes up to so many calls from the part of a sliding window's log that lies in the future, and returns how many.
local function trimLog(log, dropped, most)
  local taken = 0
  while taken < most do
    local last = call('ZRANGE', log, -2, -1, 'WITHSCORES')
    local at, score, before = last[#last - 1], tonumber(last[#last]), last[3] and tonumber(last[2]) or dropped
    if not at or tonumber(at) <= now then break end
    local piece = min(most - taken, score - before)
    if piece == score - before then call('ZREM', log, at) else call('ZADD', log, score - piece, at) end
    taken = taken + piece
  end
  return taken
end

-- Takes refunds out of a sliding window's log, each from its own turn on. It returns the log's latest time, its total, and
-- what it found no calls for. Only the log's end is rewritten, so a refund for an older call is dropped.
local function refundLog(log, total, dropped, refunds)
  for _, refund in ipairs(refunds) do
    local taken = trimLog(log, dropped, refund.undoes)
    refund.amount, total = refund.amount - taken, total - taken
  end
  table.sort(refunds, function(x, y) return x.turn < y.turn end)
  local reach, tail = 4, nil
  repeat
    reach = reach * 4
    tail = call('ZRANGE', log, -reach, -1, 'WITHSCORES')
  until #tail < 2 * reach or reach >= 1024 or tonumber(tail[1]) < refunds[1].turn
  local latest, before, from, j, due, removed = 0, dropped, 1, 1, 0, 0
  if #tail == 2 * reach then latest, before, from = tonumber(tail[1]), tonumber(tail[2]), 3 end
  while refunds[j] and refunds[j].turn <= latest do j = j + 1 end
  for i = from, #tail, 2 do
    local at, score = tonumber(tail[i]), tonumber(tail[i + 1])
    while refunds[j] and refunds[j].turn <= at do due, j = due + refunds[j].amount, j + 1 end
    local taken = min(due, score - before)
    due, removed = due - taken, removed + taken
    if taken == score - before then
      call('ZREM', log, tail[i])
    else
      latest = at
      if removed > 0 then call('ZADD', log, score - removed, tail[i]) end
    end
    before = score
  end
  return latest, total - removed, due
end

-- Adds an extra cost to a sliding window's log, and returns its latest time and its total. Up to a twentieth over
-- the limit counts from now, as in ratelimit. Any more waits for room, as calls would.
local function oweLog(log, latest, total, dropped, limit, period, extra)
  local used = 0
  if total > dropped and latest + period > now then used = total - select(2, firstAfter(log, dropped, now - period)) end
  local fits = used + extra <= limit + floor(limit / 20)
  while extra > 0 do
    local piece = fits and extra or min(extra, limit - math.fmod(used, limit))
    local mustGo = not fits and total + piece - limit > dropped and call('ZRANGEBYSCORE', log, total + piece - limit, '+inf', 'LIMIT', 0, 1)[1]
    latest, total = max(now, latest, mustGo and mustGo + period or 0), total + piece
    call('ZADD', log, total, string.format('%.0f', latest))
    used, extra = used + piece, extra - piece
  end
  return latest, total
end

