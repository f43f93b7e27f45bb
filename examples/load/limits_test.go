// Package load_test holds the samples of the manual's pages on limits, hedging, servers and chains of services.
package load_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/rebound-go/rebound"
)

func Example_rateLimit() {
	ctx := context.Background()
	sendEmail := func(context.Context) error { return nil }

	p := rebound.MustParse("LIMIT(2/min, maxWait:1s)")
	for range 3 {
		err := p.Run(ctx, sendEmail)
		fmt.Println("refused:", errors.Is(err, rebound.ErrRateLimited))
	}
	// Output:
	// refused: false
	// refused: false
	// refused: true
}

func Example_costs() {
	askModel := func(context.Context) (tokens int, err error) { return 400, nil }

	p := rebound.MustParse("LIMIT(90000/min) > LIMIT(500/min, charge:call)")
	ctx := rebound.WithCost(context.Background(), 4000) // the estimate
	tokens, err := rebound.Do(ctx, p, askModel)
	if err == nil {
		rebound.Settle(ctx, tokens) // the true cost
	}
	fmt.Println(tokens, err)
	// Output: 400 <nil>
}
