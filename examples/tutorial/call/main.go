// Call is the tutorial's first program. It calls a function that hangs, then fails, and then answers.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rebound-go/rebound"
)

// fetchOrder stands for a service that is having a bad day.
func fetchOrder(ctx context.Context) (string, error) {
	switch rebound.Attempt(ctx) {
	case 1:
		<-ctx.Done() // hang until the time limit ends the context
		return "", ctx.Err()
	case 2:
		return "", errors.New("connection refused")
	default:
		return "order 42: shipped", nil
	}
}

func main() {
	p := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)", rebound.OnRetry(func(e rebound.Event) {
		fmt.Printf("attempt %d failed: %v; waiting %v\n", e.Attempt, e.Err, e.Delay)
	}))

	order, err := rebound.Do(context.Background(), p, fetchOrder)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(order)
}
