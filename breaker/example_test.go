package breaker_test

import (
	"fmt"
	"log"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

// After its wait, an open breaker admits a trial call, and closes if that succeeds.
func ExampleBreaker_Allow_recovery() {
	b, err := breaker.New(breaker.Config{MinCalls: 1, Wait: time.Minute, HalfOpen: 1})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	permit, _ := b.Allow(now)
	b.Record(now, permit, breaker.Failure, 0)
	fmt.Println(b.State(now))

	now = now.Add(time.Minute)
	permit, _ = b.Allow(now)
	fmt.Println(b.State(now))
	b.Record(now, permit, breaker.Success, 0)
	fmt.Println(b.State(now))
	// Output:
	// open
	// half-open
	// closed
}
