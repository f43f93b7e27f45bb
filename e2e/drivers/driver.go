// Package drivers runs calls through the clients under test. The tests compile this
// file beside generated code, so it needs only the standard library.
package drivers

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
)

// A Job is calls to make, one after another, through one policy's client.
type Job struct {
	Module string `json:"module"`
	Calls  []Call `json:"calls"`
	CA     string `json:"ca"` // in PEM; the calls over HTTP/2 trust it
}

// A Call is one request.
type Call struct {
	URL      string `json:"url"`
	Method   string `json:"method"`
	Key      string `json:"key"`
	Body     string `json:"body"`
	BodyKind string `json:"bodyKind"`
	Abort    string `json:"abort"` // "waiting" or "running"
	HTTP2    bool   `json:"http2"`
	Proxy    string `json:"proxy"`
}

// A Result is how a call ended, and what its hook was told.
type Result struct {
	Status  int
	Error   string
	Unknown bool // the error is marked as an unknown outcome
	Retries []Retry
}

// A Retry is one call of the hook. Delay is in milliseconds.
type Retry struct {
	Attempt, Status int
	Delay           float64
}

// A Client is one policy's transport.
type Client struct {
	// Transport returns a transport over base that calls the given hook.
	Transport func(base http.RoundTripper, hook func(attempt, status int, delay time.Duration)) http.RoundTripper
	// Unknown is the error that an unknown outcome matches.
	Unknown error
}

// Run reads jobs as JSON, runs them side by side, and writes their results.
func Run(in io.Reader, out io.Writer, clients map[string]Client) error {
	var jobs []Job
	if err := json.NewDecoder(in).Decode(&jobs); err != nil {
		return err
	}
	results := make([][]Result, len(jobs))
	var wg sync.WaitGroup
	for i, job := range jobs {
		wg.Add(1)
		go func() {
			defer wg.Done()
			results[i] = runJob(job, clients[job.Module])
		}()
	}
	wg.Wait()
	return json.NewEncoder(out).Encode(results)
}

func runJob(job Job, c Client) []Result {
	var onRetry func(Retry)
	base := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: x509.NewCertPool()}, ForceAttemptHTTP2: true, Proxy: proxyOf}
	base.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(job.CA))
	client := &http.Client{Transport: c.Transport(base, func(attempt, status int, delay time.Duration) {
		onRetry(Retry{attempt, status, float64(delay) / 1e6})
	})}
	results := make([]Result, len(job.Calls))
	for i, call := range job.Calls {
		ctx, cancel := context.WithCancel(context.WithValue(context.Background(), proxyKey{}, call.Proxy))
		onRetry = func(r Retry) {
			if results[i].Retries = append(results[i].Retries, r); call.Abort == "waiting" {
				time.AfterFunc(20*time.Millisecond, cancel)
			}
		}
		if call.Abort == "running" {
			time.AfterFunc(time.Second, cancel)
		}
		status, err := send(ctx, client, call)
		if err == nil {
			results[i].Status = status
		} else {
			results[i].Error = err.Error()
			results[i].Unknown = errors.Is(err, c.Unknown)
		}
		cancel()
	}
	return results
}

type proxyKey struct{}

func proxyOf(req *http.Request) (*url.URL, error) {
	if proxy, _ := req.Context().Value(proxyKey{}).(string); proxy != "" {
		return url.Parse(proxy)
	}
	return nil, nil
}

func send(ctx context.Context, client *http.Client, call Call) (int, error) {
	var body io.Reader = strings.NewReader(call.Body)
	if call.BodyKind != "" {
		body = io.MultiReader(body) // no GetBody
	}
	req, err := http.NewRequestWithContext(ctx, call.Method, call.URL, body)
	if err != nil {
		return 0, err
	}
	if call.Key != "" {
		req.Header.Set("Idempotency-Key", call.Key)
	}
	resp, err := client.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}
