# Five clients share a quota, which a batch exceeds, and then half of the answers are errors.
duration: 80s
load: {rate: 35/s, arrivals: poisson, clients: 5, patience: 5s}
server: {latency: {p50: 40ms, p99: 400ms}, limit: 50/s, retryAfter: true}
faults:
  - {kind: surge, at: 10s, for: 15s, factor: 2.5}
  - {kind: errors, at: 50s, for: 10s, rate: 50%}
