package cache_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/cache"
)

func fetchPrice(_ context.Context, sku string) (int, error) {
	fmt.Println("fetching", sku)
	return 499, nil
}

func Example() {
	ctx := context.Background()

	p := rebound.MustParse("TIMEOUT(2s) > RETRY(2, waitDuration:50ms) > CB(50%)")
	prices, err := cache.New(p, fetchPrice, cache.Config{Fresh: time.Minute, Stale: time.Hour})
	if err != nil {
		log.Fatal(err)
	}

	for range 2 {
		price, err := prices.Get(ctx, "tea")
		fmt.Println(price.Value, price.Stale, err)
	}
	// Output:
	// fetching tea
	// 499 false <nil>
	// 499 false <nil>
}

func ExampleCache_Invalidate() {
	ctx := context.Background()
	prices, _ := cache.New(nil, fetchPrice, cache.Config{})
	prices.Set("tea", 450)

	prices.Invalidate("tea") // after the write that changed it
	price, _ := prices.Get(ctx, "tea")
	fmt.Println(price.Value)
	// Output:
	// fetching tea
	// 499
}
