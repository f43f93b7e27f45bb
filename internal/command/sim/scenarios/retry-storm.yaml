# A short stall, after which retries alone keep the server overloaded.
# This is the metastable failure of Bronson et al. (2021).
duration: 600s
seed: 1
load: {rate: 280/s, arrivals: even, clients: 1}
server: {capacity: 300/s, workers: 1, service: fixed, queue: unbounded}
faults:
  - {kind: stall, at: 30s, for: 10s}
policies:
  naive: TIMEOUT(1s) > RETRY(2, waitDuration:0s)
  budgeted: TIMEOUT(1s) > RETRY(2, waitDuration:0s, budget:10%)
