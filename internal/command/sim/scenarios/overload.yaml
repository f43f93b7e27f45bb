# Three times the load that a server can serve: unguarded, and behind two guards.
duration: 120s
seed: 1
load: {rate: 80/s, arrivals: poisson, patience: 1s}
server:
  capacity: 160/s
  workers: 8
  service: exponential
  guard: [none, BULKHEAD(200), BULKHEAD(auto)]
faults:
  - {kind: surge, at: 20s, for: 40s, factor: 6}
policies:
  once: TIMEOUT(1s)
