// Package rebound keeps calls working when the other side fails.
//
// One line states a policy, and [Do] or [Policy.Run] calls a function under it:
//
//	p := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)")
//	order, err := rebound.Do(ctx, p, fetchOrder)
//
// The leftmost step is the outermost. [New] builds the same policy from structs,
// and package reboundhttp puts one under an HTTP client.
//
// The error says what happened. An [ExhaustedError] means that the function was
// called and RETRY gave up. [ErrRejected] means that it was never called.
// [ErrTimeout] means that TIMEOUT or DEADLINE ended it, and [ErrOutcomeUnknown] that
// it may have taken effect. Any other error is the function's own, and was not to be retried.
//
// Everything here works inside a testing/synctest bubble, so tests need not sleep.
package rebound
