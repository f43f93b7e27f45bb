package reboundhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func ExampleNewClient() {
	server := reboundtest.NewServer(
		reboundtest.Reply{Status: 429, Header: http.Header{"Retry-After": {"0"}}},
		reboundtest.Reply{Fault: reboundtest.Reset},
		reboundtest.Reply{Body: "ok"},
	)
	defer server.Close()

	policy := rebound.MustParse("TIMEOUT(3s) > RETRY(4, waitDuration:100ms, backoff:2, jitter:full) > CB(50%)")
	client := reboundhttp.NewClient(policy)
	resp, err := client.Get(server.URL)
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", len(server.Requests()), "requests")
	// Output: 200 OK after 3 requests
}

func Example_writes() {
	server := reboundtest.NewServer(reboundtest.Reply{Fault: reboundtest.Reset})
	defer server.Close()
	client := reboundhttp.NewClient(nil)

	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("pay 10"))
	switch {
	case reboundhttp.OutcomeUnknown(err):
		fmt.Println("look the payment up before trying again")
	case errors.Is(err, rebound.ErrRejected):
		fmt.Println("nothing was sent")
	case err == nil:
		defer resp.Body.Close()
	}
	// Output: look the payment up before trying again
}

func ExampleWithClassifier() {
	server := reboundtest.NewServer(reboundtest.Reply{Body: `{"error":"THROTTLED"}`}, reboundtest.Reply{})
	defer server.Close()

	client := reboundhttp.NewClient(nil, reboundhttp.WithClassifier(func(_ *http.Response, peek func() []byte) reboundhttp.Decision {
		if bytes.Contains(peek(), []byte("THROTTLED")) {
			return reboundhttp.Retry
		}
		return reboundhttp.Undecided
	}))
	if resp, err := client.Get(server.URL); err == nil {
		defer resp.Body.Close()
	}
	fmt.Println(len(server.Requests()), "requests")
	// Output: 2 requests
}

func ExampleWithPropagation() {
	ctx, policy := context.Background(), rebound.MustParse("DEADLINE(2s) > RETRY(3)")
	client := reboundhttp.NewClient(policy, reboundhttp.WithPropagation("stock.internal"))
	guard, err := reboundhttp.Middleware(rebound.MustParse("BULKHEAD(auto) > TIMEOUT(10s)"), reboundhttp.PriorityBy(reboundhttp.PriorityHeader))
	ctx = rebound.WithPriority(ctx, rebound.Critical)
	fmt.Println(client != nil, guard != nil, err, rebound.PriorityOf(ctx))
	// Output: true true <nil> critical
}

// With a key, a POST whose answer was lost is sent again, and the server can tell that it is the same one.
func ExampleWithIdempotencyKeys() {
	server := reboundtest.NewServer(reboundtest.Reply{Fault: reboundtest.Reset}, reboundtest.Reply{Status: 201})
	defer server.Close()

	client := reboundhttp.NewClient(nil, reboundhttp.WithIdempotencyKeys("127.0.0.1"))
	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("pay 10"))
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()

	seen := server.Requests()
	key := seen[0].Header.Get("Idempotency-Key")
	fmt.Println(resp.Status, "under one key:", key != "" && key == seen[1].Header.Get("Idempotency-Key"))
	// Output: 201 Created under one key: true
}
