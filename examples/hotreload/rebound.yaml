# Edit this file while the example runs. Two attempts are too few, because the
# warehouse answers only the third: raise maxAttempts and save.
warehouse:
  timeout: 1s
  maxAttempts: 2
  waitDuration: 100ms
  jitter: 20%
