# The last of three services is down, and retries multiply unless guards stop them.
duration: 60s
seed: 1
tiers: 3
load: {rate: 50/s, patience: 5s}
server:
  capacity: 200/s
  workers: 4
  guard: [none, BULKHEAD(auto)]
faults:
  - {kind: down, at: 10s, for: 10s}
policies:
  retrying: RETRY(3, waitDuration:20ms)
