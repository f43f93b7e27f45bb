package load_test

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/rebound-go/rebound"
)

func Example_hedge() {
	ctx := context.Background()

	var attempts atomic.Int32
	p := rebound.MustParse("HEDGE(20ms)")
	price, err := rebound.DoConcurrent(ctx, p, func(ctx context.Context) (int, error) {
		if attempts.Add(1) == 1 { // the first attempt hangs
			<-ctx.Done()
			return 0, ctx.Err()
		}
		return 499, nil
	})
	fmt.Println(price, err)
	// Output: 499 <nil>
}
