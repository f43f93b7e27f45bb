// Package rebound keeps calls working when the other side fails, with retries,
// timeouts, circuit breakers, rate limits, bulkheads and hedging.
//
// One line states a policy, and [Do] or [Policy.Run] calls a function under it:
//
//	p := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)")
//	order, err := rebound.Do(ctx, p, fetchOrder)
//
// That gives each attempt 3 seconds, makes up to three attempts, and stops calling
// for a while when half of them fail. Each step wraps the steps to its right, but
// TIMEOUT always limits one attempt; use DEADLINE to limit the whole call. [New]
// builds the same policy from structs. Make a policy once, and share it.
//
// # Errors
//
// Every error is retried unless you say otherwise. Mark an error with [Permanent]
// if no retry can help, and with [Unknown] if a write may have taken effect.
// The error of a call says what happened:
//
//   - An [ExhaustedError] means that the function was called, and RETRY gave up.
//   - [ErrRejected] means that the function was never called.
//   - [ErrTimeout] means that TIMEOUT or DEADLINE ended the call.
//   - [ErrOutcomeUnknown] means that the call may have taken effect.
//   - Any other error is the function's own, and was not one to retry.
//
// # Other packages
//
// For HTTP and for transactions, use [github.com/rebound-go/rebound/reboundhttp] and
// [github.com/rebound-go/rebound/reboundsql], which know what is safe to repeat.
// [github.com/rebound-go/rebound/config] loads policies from a file, and
// [github.com/rebound-go/rebound/reboundslog] logs what they do.
//
// Policies work inside a [testing/synctest] bubble, so tests need not sleep.
package rebound
