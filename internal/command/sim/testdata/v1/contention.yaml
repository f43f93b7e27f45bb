contention: {clients: 20, latency: 5ms, deviation: 1ms, runs: 10}
policies:
  jittered: RETRY(forever, waitDuration:10ms, backoff:2, maxWait:2s, jitter:full)
