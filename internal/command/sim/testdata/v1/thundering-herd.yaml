# A thousand clients arrive at once, and without jitter come back at once too.
duration: 60s
seed: 1
load: {rate: 20/s, arrivals: even, clients: 1000}
server: {capacity: 200/s, workers: 10, queue: 20}
faults:
  - {kind: surge, at: 10s, for: 100ms, factor: 500}
policies:
  in-step: RETRY(6, backoff:2)
  jittered: RETRY(6, backoff:2, jitter:full)
