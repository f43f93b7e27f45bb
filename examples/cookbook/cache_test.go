package cookbook_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/cache"
)

// Serve the last good value while a service is down.
func Example_cache() {
	ctx := context.Background()
	var outage error
	fetchRate := func(context.Context, string) (float64, error) { return 1.08, outage }
	fresh := time.Millisecond

	p := rebound.MustParse("TIMEOUT(2s) > RETRY(2, waitDuration:50ms) > CB(50%)")
	rates, err := cache.New(p, fetchRate, cache.Config{Fresh: fresh, Stale: time.Hour})
	if err != nil {
		log.Fatal(err)
	}
	show := func() {
		rate, err := rates.Get(ctx, "EUR")
		switch {
		case err != nil:
			fmt.Println("no rate:", err)
		case rate.Stale:
			fmt.Println(rate.Value, "is stale:", rate.Err)
		default:
			fmt.Println(rate.Value)
		}
	}

	show()
	outage = errors.New("the bank is down")
	time.Sleep(20 * time.Millisecond)
	show()
	// Output:
	// 1.08
	// 1.08 is stale: failed after 2 attempts: the bank is down
}
