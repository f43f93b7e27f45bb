# A slow API with a long tail, which fails now and then and throttles for a while.
duration: 300s
load: {rate: 10/s, arrivals: poisson, patience: 20s}
server:
  latency: {p50: 1s, p90: 4s, p99: 15s, max: 1m}
  failureRate: 3%
faults:
  - {kind: throttle, at: 100s, for: 40s, rate: 70%, retryAfter: 3s}
