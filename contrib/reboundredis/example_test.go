package reboundredis_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

// Two replicas share one call an hour, so the second is refused.
func ExampleNew() {
	server, err := redistest.Start(false) // in production, this is your own Redis or Valkey
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	for replica := range 2 {
		client := redis.NewClient(&redis.Options{Addr: server.Addr})
		defer func() { _ = client.Close() }()
		store := reboundredis.New(client, reboundredis.WithTimeout(time.Minute))
		p := rebound.MustParse("LIMIT(1/h, shared:payments)", rebound.WithStore(store))

		err := p.Run(context.Background(), func(context.Context) error { return nil })
		fmt.Println("replica", replica, "is refused:", errors.Is(err, rebound.ErrRateLimited))
	}
}

// An example cannot be skipped where there is no Redis, so a test checks this one's output.
func TestTheExampleSharesItsLimit(t *testing.T) {
	server, err := redistest.Start(false)
	if redistest.Skippable(err) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	server.Close()
	out, err := os.Create(t.TempDir() + "/stdout")
	if err != nil {
		t.Fatal(err)
	}
	stdout := os.Stdout
	os.Stdout = out
	ExampleNew()
	os.Stdout = stdout
	_ = out.Close()
	if got, _ := os.ReadFile(out.Name()); string(got) != "replica 0 is refused: false\nreplica 1 is refused: true\n" {
		t.Errorf("it printed %q", got)
	}
}

// Where passing the limit is worse than refusing a call, have the limit refuse everything while Redis is out of reach.
func ExampleWithOutageMode() {
	unreachable := redis.NewClient(&redis.Options{Dialer: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.New("no route to host")
	}})
	defer func() { _ = unreachable.Close() }()

	store := reboundredis.New(unreachable, reboundredis.WithOutageMode(reboundredis.RefuseAll))
	p := rebound.MustParse("LIMIT(100/s, maxWait:0, shared:payments)", rebound.WithStore(store))

	err := p.Run(context.Background(), func(context.Context) error { return nil })
	fmt.Println("refused:", errors.Is(err, rebound.ErrRejected))
	// Output: refused: true
}
