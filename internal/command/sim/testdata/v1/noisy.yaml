duration: 100s
load: {rate: 100/s, arrivals: poisson}
server: {capacity: 400/s, workers: 8, service: lognormal, sigma: 0.5, failureRate: 10%}
policies:
  retrying: RETRY(3, waitDuration:10ms)
