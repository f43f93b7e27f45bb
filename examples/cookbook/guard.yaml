guard: LIMIT(100/min) > BULKHEAD(auto) > TIMEOUT(10s)
