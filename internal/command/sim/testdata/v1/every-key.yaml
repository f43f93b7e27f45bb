duration: 40s
seed: 7
load: {rate: 50/s, arrivals: even, clients: 3}
server: {capacity: 100/s, workers: 2, service: fixed, queue: 60, dropAbandoned: true, failureRate: 0, limit: 90/s, retryAfter: true}
faults:
  - {kind: stall, at: 3s, for: 3s}
  - {kind: errors, at: 10s, for: 2s, rate: 100%}
  - {kind: slow, at: 16s, for: 3s, factor: 4}
  - {kind: surge, at: 24s, for: 3s, factor: 2.5}
policies:
  line: TIMEOUT(700ms) > RETRY(3, waitDuration:250ms, backoff:2)
  keys:
    maxAttempts: 2
