package cookbook_test

import (
	"context"
	"fmt"

	"github.com/rebound-go/rebound"
)

// A model's API allows 500 requests and 90,000 tokens a minute, and says only afterwards how many tokens a call used.
func Example_requestsAndTokens() {
	p := rebound.MustParse("RETRY(3, jitter:full) > LIMIT(90000/min) > LIMIT(500/min, charge:call)")
	complete := func(context.Context) (tokens int, err error) { return 400, nil }

	total := 0
	for range 100 { // the estimates come to over four minutes' worth, yet no call waits
		ctx := rebound.WithCost(context.Background(), 4000)
		tokens, err := rebound.Do(ctx, p, complete)
		if err != nil {
			fmt.Println(err)
			return
		}
		rebound.Settle(ctx, tokens)
		total += tokens
	}
	fmt.Println(total, "tokens")
	// Output: 40000 tokens
}
