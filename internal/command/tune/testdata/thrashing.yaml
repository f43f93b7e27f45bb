# A surge on a server that slows as it is crowded.
duration: 50s
load: {rate: 60/s, arrivals: poisson, patience: 3s}
server: {capacity: 100/s, workers: 4, service: exponential, crowding: 10%}
faults:
  - {kind: surge, at: 10s, for: 10s, factor: 3}
