# Callers in a hurry, a heavy tail, and two short stalls.
duration: 40s
load: {rate: 100/s, arrivals: poisson, patience: 400ms}
server: {capacity: 400/s, workers: 20, service: lognormal, sigma: 1.3, dropAbandoned: true, failureRate: 2%}
faults:
  - {kind: stall, at: 10s, for: 700ms}
  - {kind: stall, at: 25s, for: 300ms}
