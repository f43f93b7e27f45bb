package reboundhttp_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// printBody prints the body of a response.
func printBody(resp *http.Response, err error) {
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		fmt.Println(err)
	}
	fmt.Println(string(body))
}

//nolint:gocritic // the server ends with the program
func Example() {
	server := reboundtest.NewServer(reboundtest.Statuses(503, 503, 200)...)
	defer server.Close()

	policy := rebound.MustParse("TIMEOUT(3s) > RETRY(4, waitDuration:100ms, backoff:2, jitter:full) > CB(50%)")
	client := reboundhttp.NewClient(policy)

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Fatal(err)
	}
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", len(server.Requests()), "requests")
	// Output: 200 OK after 3 requests
}

// A request that one replica fails goes at once to the next.
func ExampleWithEndpoints() {
	east := reboundtest.NewServer(reboundtest.Reply{Status: 503})
	defer east.Close()
	west := reboundtest.NewServer(reboundtest.Reply{Body: "hello from the west"})
	defer west.Close()

	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)"), reboundhttp.WithEndpoints(
		reboundhttp.Endpoint{URL: east.URL},
		reboundhttp.Endpoint{URL: west.URL, Replica: true},
	))
	resp, err := client.Get(east.URL + "/orders/42")
	printBody(resp, err)
	// Output: hello from the west
}

// Each provider gets its own credentials, and never sees the other's.
func ExampleEndpoint() {
	first, spare := reboundtest.NewServer(reboundtest.Reply{Status: 503}), reboundtest.NewServer(reboundtest.Reply{Body: "ok"})
	defer first.Close()
	defer spare.Close()
	signedForFirst, signedForSpare := withToken("first-token"), withToken("spare-token") // such as two of oauth2.Transport

	transport := reboundhttp.NewTransport(signedForFirst, nil, reboundhttp.WithEndpoints(
		reboundhttp.Endpoint{URL: first.URL},
		reboundhttp.Endpoint{URL: spare.URL, Transport: signedForSpare},
	))

	resp, err := (&http.Client{Transport: transport}).Get(first.URL)
	printBody(resp, err)
	fmt.Println(first.Requests()[0].Header.Get("Authorization"), spare.Requests()[0].Header.Get("Authorization"))
	// Output:
	// ok
	// first-token spare-token
}

func ExampleWithEventStreams() {
	events := http.Header{"Content-Type": {"text/event-stream"}}
	server := reboundtest.NewServer(
		reboundtest.Reply{Header: events, Body: "event: error\ndata: overloaded\n\n"},
		reboundtest.Reply{Header: events, Body: "data: Hello\n\n"},
	)
	defer server.Close()

	policy := rebound.MustParse("TIMEOUT(10m) > RETRY(3, waitDuration:500ms, backoff:2, jitter:full, methods:POST)")
	client := reboundhttp.NewClient(policy, reboundhttp.WithEventStreams())

	resp, err := client.Post(server.URL, "text/plain", strings.NewReader("Say hello"))
	printBody(resp, err)
	// Output: data: Hello
}

func ExampleWithResume() {
	server := reboundtest.NewServer(
		reboundtest.Reply{Header: http.Header{"Etag": {`"v1"`}}, Body: "0123456789", Fault: reboundtest.Truncate},
		reboundtest.Reply{Status: 206, Header: http.Header{"Etag": {`"v1"`}, "Content-Range": {"bytes 5-9/10"}}, Body: "56789"},
	)
	defer server.Close()

	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(30s) > RETRY(4, backoff:2, jitter:full)"), reboundhttp.WithResume())

	resp, err := client.Get(server.URL)
	printBody(resp, err)
	fmt.Println(server.Requests()[1].Header.Get("Range"))
	// Output:
	// 0123456789
	// bytes=5-
}

func ExampleWithRefresh() {
	server := reboundtest.NewServer(reboundtest.Reply{Status: 401}, reboundtest.Reply{Body: "ok"})
	defer server.Close()
	apiHost := strings.TrimPrefix(server.URL, "http://")
	fetchToken := func(context.Context) (string, error) { return "fresh", nil }

	client := reboundhttp.NewClient(nil, reboundhttp.WithRefresh(func(ctx context.Context, rejected *http.Response) (http.Header, error) {
		if rejected.Request.URL.Host != apiHost {
			return nil, nil // the token is not for this host
		}
		token, err := fetchToken(ctx)
		return http.Header{"Authorization": {"Bearer " + token}}, err
	}))

	resp, err := client.Get(server.URL)
	printBody(resp, err)
	fmt.Println(server.Requests()[1].Header.Get("Authorization"))
	// Output:
	// ok
	// Bearer fresh
}
