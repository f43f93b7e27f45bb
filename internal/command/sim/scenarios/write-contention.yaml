# A hundred clients each update one row, and retry when its version has moved.
# This is the experiment in "Exponential Backoff and Jitter", from AWS.
seed: 1
contention: {clients: 100, latency: 10ms, deviation: 2ms, runs: 100}
policies:
  no-wait: RETRY(forever, waitDuration:0s)
  exponential: RETRY(forever, waitDuration:10ms, backoff:2, maxWait:2s)
  equal-jitter: RETRY(forever, waitDuration:10ms, backoff:2, maxWait:2s, jitter:equal)
  full-jitter: RETRY(forever, waitDuration:10ms, backoff:2, maxWait:2s, jitter:full)
  decorrelated: RETRY(forever, waitDuration:5ms, maxWait:2s, jitter:decorrelated)
