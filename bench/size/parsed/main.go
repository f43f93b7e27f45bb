// Parsed is the baseline program with a parsed policy added, and so every step.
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
	p := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)")
	fmt.Println(fmt.Errorf("result: %w", p.Run(ctx, context.Context.Err)))
}
