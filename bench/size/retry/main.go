// Retry is the baseline program with package retry added.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rebound-go/rebound/retry"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	_, err := retry.Retry(ctx, func(ctx context.Context) (any, error) { return nil, ctx.Err() }, retry.OptExponentialBackoff(time.Second))
	fmt.Println(fmt.Errorf("result: %w", err))
}
