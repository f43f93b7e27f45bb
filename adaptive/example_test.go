package adaptive_test

import (
	"fmt"
	"time"

	"github.com/rebound-go/rebound/adaptive"
)

// A Rate limits nothing until the other side throttles a call. It then holds every caller for the wait that was asked for.
func ExampleRate() {
	var rate adaptive.Rate
	now := time.Now()

	turn, wait := rate.Take(now, 1)
	fmt.Println("at first, wait", wait)

	rate.Throttled(now, turn, 0, 2*time.Second) // a 429 with Retry-After: 2
	_, wait = rate.Take(now, 1)
	fmt.Println("after a 429, wait", wait)
	// Output:
	// at first, wait 0s
	// after a 429, wait 2s
}

// Calls beyond the limit are refused, and Bounds keep the limit in a range.
func ExampleConcurrency_SetBounds() {
	var limit adaptive.Concurrency
	limit.SetBounds(adaptive.Bounds{Max: 2})
	for range 3 {
		fmt.Println(limit.Acquire(time.Now()).OK())
	}
	// Output:
	// true
	// true
	// false
}
