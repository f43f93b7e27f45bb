# A batch doubles the load on an API that answers 429 past 100 a second.
duration: 90s
seed: 1
load: {rate: 70/s, arrivals: poisson}
server: {capacity: 1000/s, workers: 20, limit: 100/s}
faults:
  - {kind: surge, at: 20s, for: 15s, factor: 2}
policies:
  retrying: RETRY(4, waitDuration:100ms, backoff:2, jitter:full)
  limited: RETRY(4, waitDuration:100ms, backoff:2, jitter:full) > LIMIT(98/s)
