package redistest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

// A test gets a server of its own, and can restart it to see how the code copes.
func ExampleStart() {
	server, err := redistest.Start(false)
	if redistest.Skippable(err) {
		fmt.Println("skipped:", err) // in a test, call t.Skip
		return
	} else if err != nil {
		log.Fatal(err)
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr})

	ctx := context.Background()
	client.Set(ctx, "order", 42, 0)
	if err := server.Restart(); err != nil {
		log.Fatal(err)
	}
	fmt.Println(client.Exists(ctx, "order").Val()) // 0, since each start is empty

	_ = client.Close()
	server.Close()
}
