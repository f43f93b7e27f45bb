// Quickstart calls a flaky server through a policy, and then shows a breaker
// opening and a fallback taking over.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) error {
	busy := reboundtest.Reply{Status: http.StatusServiceUnavailable}
	server := reboundtest.NewServer(busy, busy, busy, reboundtest.Reply{Body: "order 42: shipped"})
	defer server.Close()
	show := rebound.WithObserver(func(_ context.Context, e rebound.Event) { narrate(out, e) })

	policy := rebound.MustParse("TIMEOUT(3s) > RETRY(4, waitDuration:100ms, backoff:2)", show)
	fmt.Fprintf(out, "The server answers 503 three times. The client's policy is\n  %s\n\n", policy)
	order, err := get(ctx, reboundhttp.NewClient(policy), server.URL)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "  got %q\n\n", order)

	server.Script(busy)
	before := len(server.Requests())
	policy = rebound.MustParse("CB(50%, minCalls:3, wait:30s)", show)
	fmt.Fprintf(out, "Now the server stays down. A function runs, with a fallback, under\n  %s\n\n", policy)
	fetch := func(ctx context.Context) (string, error) { return get(ctx, http.DefaultClient, server.URL) }
	cached := rebound.Fallback(func(context.Context, error) (string, error) { return order + " (cached)", nil })
	const calls = 5
	for range calls {
		answer, err := rebound.Do(ctx, policy, fetch, cached)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "  got %q\n", answer)
	}
	fmt.Fprintf(out, "\n%d calls were answered, and the server saw only %d.\n", calls, len(server.Requests())-before)
	return nil
}

func narrate(out io.Writer, e rebound.Event) {
	switch {
	case e.Kind == rebound.EventAttempt && e.Err == nil:
		fmt.Fprintf(out, "  attempt %d: HTTP %d\n", e.Attempt, e.Status)
	case e.Kind == rebound.EventAttempt:
		fmt.Fprintf(out, "  attempt %d: %v\n", e.Attempt, e.Err)
	case e.Kind == rebound.EventRetry:
		fmt.Fprintf(out, "    waiting %v\n", e.Delay.Round(time.Millisecond))
	case e.Kind == rebound.EventBreakerChange:
		fmt.Fprintf(out, "    the breaker is now %v\n", e.To)
	case e.Kind == rebound.EventRefusal:
		fmt.Fprintf(out, "  no attempt: %v\n", e.Err)
	}
}

func get(ctx context.Context, client *http.Client, url string) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	resp, err := client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", errors.New("HTTP " + resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	return strings.TrimSpace(string(body)), err
}
