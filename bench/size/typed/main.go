// Typed is the baseline program with a timeout, a retry and a breaker added, by rebound.New.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/rebound-go/rebound"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	p, err := rebound.New([]rebound.Step{rebound.Timeout{Duration: 3 * time.Second}, rebound.Retry{}, rebound.CircuitBreaker{}})
	if err == nil {
		err = p.Run(ctx, context.Context.Err)
	}
	fmt.Println(fmt.Errorf("result: %w", err))
}
