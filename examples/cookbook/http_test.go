package cookbook_test

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// A payment whose answer is lost is sent again under the same key, so the provider carries it out once.
func Example_payment() {
	server := reboundtest.NewServer(reboundtest.Reply{Fault: reboundtest.Reset}, reboundtest.Reply{Status: 201})
	defer server.Close()
	ctx, url, paymentID, state := context.Background(), server.URL, "payment-42", "unpaid"

	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)"))
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(`{"amount": 10}`))
	if err != nil {
		fmt.Println(err)
		return
	}
	req.Header.Set("Idempotency-Key", paymentID)
	resp, err := client.Do(req)
	if err == nil {
		defer resp.Body.Close()
	}
	switch {
	case err == nil && resp.StatusCode == http.StatusCreated: // or however your provider confirms
		state = "paid"
	case err == nil && resp.StatusCode == http.StatusPaymentRequired: // or however your provider declines
		state = "declined"
	case err == nil || reboundhttp.OutcomeUnknown(err):
		state = "pending" // it may have been paid
	default:
		fmt.Println("this request was not carried out, so the state stays as it was:", err)
	}

	fmt.Println(state)
	for _, seen := range server.Requests() {
		fmt.Println(seen.Header.Get("Idempotency-Key"))
	}
	// Output:
	// paid
	// payment-42
	// payment-42
}

// A model's stream that begins with an error is retried, and the caller sees only the one that worked.
// Calls to a model are POSTs, so RETRY must list that method.
func Example_eventStreams() {
	events := http.Header{"Content-Type": {"text/event-stream"}}
	server := reboundtest.NewServer(
		reboundtest.Reply{Header: events, Body: "event: error\ndata: {\"error\": {\"type\": \"overloaded_error\"}}\n\n"},
		reboundtest.Reply{Header: events, Body: "data: Hello\n\n"},
	)
	defer server.Close()

	policy := rebound.MustParse("TIMEOUT(10m) > RETRY(3, waitDuration:500ms, backoff:2, maxWait:2m, jitter:full, status:408|409|429|5xx, methods:POST)")
	client := reboundhttp.NewClient(policy, reboundhttp.WithEventStreams())

	printResponse(client.Post(server.URL, "application/json", strings.NewReader(`{"stream": true}`)))
	// Output: 200 data: Hello
}

// A token that has expired is renewed once for all callers, and even a POST is sent again.
func Example_refresh() {
	server := reboundtest.NewServer(reboundtest.Reply{Status: 401}, reboundtest.Reply{Status: 201, Body: "ordered"})
	defer server.Close()
	fetchToken := func(context.Context) (string, error) { return "fresh", nil }

	client := reboundhttp.NewClient(nil, reboundhttp.WithRefresh(func(ctx context.Context, rejected *http.Response) (http.Header, error) {
		if rejected.Request.URL.Hostname() != "127.0.0.1" {
			return nil, nil // the token is not for this host
		}
		token, err := fetchToken(ctx)
		return http.Header{"Authorization": {"Bearer " + token}}, err
	}))

	printResponse(client.Post(server.URL, "text/plain", strings.NewReader("one book")))
	fmt.Println(server.Requests()[1].Header.Get("Authorization"))
	// Output:
	// 201 ordered
	// Bearer fresh
}

// A download that breaks goes on from where it stopped, as long as the file is the same.
func Example_resume() {
	const file = "the first half, and the second"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("ETag", `"v1"`)
		if req.Header.Get("Range") != "" {
			http.ServeContent(w, req, "file.txt", time.Time{}, strings.NewReader(file))
			return
		}
		w.Header().Set("Content-Length", fmt.Sprint(len(file)))
		fmt.Fprint(w, file[:len(file)/2])
	}))
	defer server.Close()

	client := reboundhttp.NewClient(rebound.MustParse("TIMEOUT(30s) > RETRY(4, backoff:2, jitter:full)"), reboundhttp.WithResume())

	printResponse(client.Get(server.URL))
	// Output: 200 the first half, and the second
}

// A signer is a base transport. It sees every attempt, so each gets a signature of its own.
type signer struct{ key []byte }

func (s signer) RoundTrip(req *http.Request) (*http.Response, error) {
	signed, now := req.Clone(req.Context()), time.Now().Format(time.RFC3339Nano)
	mac := hmac.New(sha256.New, s.key)
	fmt.Fprintln(mac, req.Method, req.URL.RequestURI(), now)
	if req.Body != nil && req.Body != http.NoBody {
		defer req.Body.Close()
		body, err := io.ReadAll(io.TeeReader(req.Body, mac))
		if err != nil {
			return nil, err
		}
		signed.Body = io.NopCloser(bytes.NewReader(body))
	}
	signed.Header.Set("Signature", fmt.Sprintf("t=%s,v1=%x", now, mac.Sum(nil)))
	return http.DefaultTransport.RoundTrip(signed)
}

// A signature that holds the time would be stale on a retry, so sign beneath the policy.
func Example_signing() {
	server := reboundtest.NewServer(reboundtest.Reply{Status: 429}, reboundtest.Reply{Body: "ordered"})
	defer server.Close()

	policy := rebound.MustParse("TIMEOUT(3s) > RETRY(3) > CB(50%)")
	client := &http.Client{Transport: reboundhttp.NewTransport(signer{key: []byte("not a real key")}, policy)}

	printResponse(client.Post(server.URL, "text/plain", strings.NewReader("one book")))
	seen := server.Requests()
	fmt.Println("signed afresh:", seen[0].Header.Get("Signature") != seen[1].Header.Get("Signature"))
	// Output:
	// 200 ordered
	// signed afresh: true
}

func printResponse(resp *http.Response, err error) {
	if err != nil {
		fmt.Println(err)
		return
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		fmt.Println(err)
	}
	fmt.Println(resp.StatusCode, string(body))
}
