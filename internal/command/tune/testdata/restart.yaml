# A server that is down for longer than its callers wait, and slow when it is back.
duration: 60s
load: {rate: 60/s, arrivals: poisson, clients: 4, patience: 4s}
server: {capacity: 120/s, workers: 4, service: exponential, queue: 50}
faults:
  - {kind: down, at: 10s, for: 8s}
  - {kind: slow, at: 18s, for: 6s, factor: 2}
