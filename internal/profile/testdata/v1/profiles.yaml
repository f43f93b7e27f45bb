# Profiles in format 1, as the first release reads them. lines.txt has what it makes of each.
$schema: ./rebound.schema.json
x-breaker: &breaker
  failureRateThreshold: 50
  minimumNumberOfCalls: 5
  waitDurationInOpenState: PT1M
  permittedCallsInHalfOpen: 2
production:
  mode: RETRY_FIRST
  maxAttempts: 3
  waitDuration: PT1S
  timeout: 2s
  circuitBreaker: *breaker
cb-first:
  mode: CB_FIRST
  retries: 2
  initial_delay: 250ms
  multiplier: 1.5
  max-delay: 2min
  jitter: 0.2
  status: [429, 5xx]
  methods: post, patch
  circuitBreaker: {<<: *breaker, window: 30s, slowCall: 1s}
everything:
  deadline: P1D
  timeout: {duration: 1m30s, idle: none}
  maxAttempts: forever
  backoff: exponential
  jitter: full
  budget: 10%
  reserve: 50
  resetAfter: 1m
  exit: [7, 28]
  codes: [unavailable, ABORTED]
  circuitBreaker: {failureRate: 60%, shared: payments, timeout: 5s}
  hedge: {after: p95, max: 2, budget: none, methods: GET}
  bulkhead: {maxConcurrent: 20, queue: 50, maxWait: 5s}
  limit: {rate: 1000/day, algorithm: sliding, maxWait: 0, shared: payments}
piped:
  pipeline: "TIMEOUT(2s) > RETRY(3) > CIRCUIT_BREAKER(50%)"
ignore: RETRY(2, jitter:full) > LIMIT(5/10s, burst:2)
auto: {bulkhead: 5, limit: 9/s}
