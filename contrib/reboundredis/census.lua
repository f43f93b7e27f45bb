-- Notes that the replica ARGV[1] is alive, in KEYS[2]. The reply is the time, the server's condition, the
-- number of live replicas, and then from KEYS[3] each much-used key and when the rate will have earned it back.
local members, memory = KEYS[2], 10000 -- milliseconds
call('ZREMRANGEBYSCORE', members, '-inf', now - memory * 1000)
call('ZADD', members, now, ARGV[1])
call('PEXPIRE', members, memory)
local reply = {now, condition, call('ZCARD', members)}
for i, item in ipairs(call('ZRANGEBYSCORE', KEYS[3], now, '+inf', 'WITHSCORES')) do
  reply[3 + i] = i % 2 == 1 and item or tonumber(item)
end
return reply
