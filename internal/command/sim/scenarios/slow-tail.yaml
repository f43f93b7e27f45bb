# Most replies are quick and a few are very slow. Compare the p99.
duration: 120s
seed: 1
load: {rate: 200/s, arrivals: poisson}
server: {capacity: 2000/s, workers: 100, service: lognormal, sigma: 1.5}
policies:
  plain: TIMEOUT(5s)
  hedged: TIMEOUT(5s) > HEDGE(p95)
