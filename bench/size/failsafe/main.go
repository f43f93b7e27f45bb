// Failsafe is the baseline program with a timeout, a retry and a breaker added.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/failsafe-go/failsafe-go/timeout"
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	p := failsafe.With[any](retrypolicy.NewWithDefaults[any](), circuitbreaker.NewWithDefaults[any](), timeout.New[any](3*time.Second))
	fmt.Println(fmt.Errorf("result: %w", p.WithContext(ctx).Run(ctx.Err)))
}
