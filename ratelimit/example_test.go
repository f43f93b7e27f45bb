package ratelimit_test

import (
	"fmt"
	"log"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

// Each key has a limit of its own.
func ExampleKeyed() {
	limiter, err := ratelimit.NewKeyed(ratelimit.Config{Limit: 1, Per: time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(limiter.Allow("ada"), limiter.Allow("ada"), limiter.Allow("grace"))
	// Output: true false true
}

// A leaky bucket spaces calls evenly. Reserve says how long each must wait.
func ExampleLimiter_Reserve() {
	limiter, err := ratelimit.New(ratelimit.Config{Algorithm: ratelimit.LeakyBucket, Limit: 10, Per: time.Second})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	for range 3 {
		fmt.Println(limiter.Reserve(now, 1, time.Second).Delay)
	}
	// Output:
	// 0s
	// 100ms
	// 200ms
}

// A cost that was only an estimate is corrected afterwards.
func ExampleLimiter_Charge() {
	tokens, err := ratelimit.New(ratelimit.Config{Limit: 1000, Per: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	now := time.Now()
	decision, charge := tokens.Charge(now, 800, 0)
	fmt.Println(decision.Remaining)
	charge.Settle(now, 300)
	fmt.Println(tokens.Take(now, 0).Remaining)
	// Output:
	// 200
	// 700
}
