-- A sliding window's log holds times, each scored by the total of calls up to and at it. `dropped` is
-- the total of the calls that have been removed from it.

-- Adds calls that were made earlier, given in order as a time and a count each. It returns the log's
-- latest time and its total. Only the log's end is rewritten, so what is older than that counts from there.
local function backdate(log, dropped, calls)
  local reach = 256
  local tail = call('ZRANGE', log, -reach, -1, 'WITHSCORES')
  local latest, total, added, i, j = 0, dropped, 0, 1, 1
  if #tail == 2 * reach then latest, total, i = tonumber(tail[1]), tonumber(tail[2]), 3 end
  while tail[i] or calls[j] do
    if calls[j] and (not tail[i] or calls[j] < tonumber(tail[i])) then
      latest, added, j = max(latest, calls[j]), added + calls[j + 1], j + 2
    else
      latest, total, i = tonumber(tail[i]), tonumber(tail[i + 1]), i + 2
    end
    if added > 0 then call('ZADD', log, total + added, string.format('%.0f', latest)) end
  end
  return latest, total + added
end

-- Returns the time of the first call after `since`, which must exist, and the total of those before it.
local function firstAfter(log, dropped, since)
  local first = tonumber(call('ZRANGE', log, 0, 0)[1])
  if first > since then return first, dropped end
  local before, after = 0, call('ZCARD', log) - 1
  while after - before > 1 do
    local middle = floor((before + after) / 2)
    if tonumber(call('ZRANGE', log, middle, middle)[1]) > since then after = middle else before = middle end
  end
  local pair = call('ZRANGE', log, before, after, 'WITHSCORES')
  return tonumber(pair[3] or since), tonumber(pair[2])
end

