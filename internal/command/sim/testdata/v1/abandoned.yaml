duration: 2m
load:
  rate: 2400/min
server:
  capacity: 100/s
faults:
  - kind: stall
    at: 5s
    for: 4s
policies:
  impatient: TIMEOUT(1s) > RETRY(2, waitDuration:0s)
  hedged: TIMEOUT(2s) > HEDGE(500ms, budget:none)
