package reboundhttp_test

import (
	"compress/gzip"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

const (
	token      = "data: {\"text\": \"an \\\"error\\\"\", \"error\": null}\n\n"
	overloaded = "event: error\ndata: {\"type\": \"error\", \"error\": {\"type\": \"overloaded_error\", \"message\": \"sk-secret\"}}\n\n"
	repeating  = "RETRY(3, waitDuration:1ms, methods:POST)"
)

// streaming answers each request with the next of the event streams. The last repeats.
func streaming(streams ...func(context.Context) io.Reader) roundTripFunc {
	var sent atomic.Int32
	return func(req *http.Request) (*http.Response, error) {
		body := streams[min(int(sent.Add(1)), len(streams))-1](req.Context())
		return &http.Response{StatusCode: 200, ContentLength: -1, Header: header("Content-Type", "text/event-stream; charset=utf-8"), Body: io.NopCloser(body)}, nil
	}
}

func says(text string) func(context.Context) io.Reader {
	return func(context.Context) io.Reader { return iotest.DataErrReader(strings.NewReader(text)) }
}

func ask(c *client) answer {
	return c.do(request(c.t, "POST", "http://model.test", strings.NewReader("hello")))
}

func TestAStreamIsJudgedByItsFirstEvent(t *testing.T) {
	for first, retried := range map[string]bool{
		"":                           true,
		": wait\n\nretry: 5\n\n":     true,
		"data: {\"text\": \"half":    true,
		overloaded:                   true,
		"\uFEFF" + overloaded:        true,
		"event: error\ndata: no\n\n": true,
		": wait\n\nevent: ping\ndata: {\"type\": \"ping\"}\n\ndata:\n\n" + overloaded:                   true,
		"data: {\"error\":\ndata: {\"type\": \"server_error\", \"code\": null}}\n\n":                    true,
		"data: {\"error\": {\"code\": 502}}\n\n":                                                        true,
		"data: {\"type\": \"error\", \"code\": \"rate_limit_exceeded\"}\n\n":                            true,
		"event: response.failed\ndata: {\"response\": {\"error\": {\"code\": \"server_error\"}}}\n\n":   true,
		"event: response.failed\ndata: {\"response\": {\"error\": {\"code\": \"invalid_prompt\"}}}\n\n": false,
		"event: error\ndata: {\"error\": {\"type\": \"invalid_request_error\"}}\n\n":                    false,
		"data: {\"error\": {\"type\": \"insufficient_quota\"}}\n\n":                                     false,
		"data: {\"error\": {\"code\": 400, \"details\": []}}\n\n":                                       false,
		"data: {\"jsonrpc\": \"2.0\", \"error\": {\"code\": -32602}}\n\n":                               false,
		"event: job\ndata: {\"error\": \"the disk is full\"}\n\n":                                       false,
		"id: 1\ndata:\n\n": false,
		token:              false,
		token + overloaded: false,
		strings.Repeat(": wait\n", 10_000) + overloaded: false, // it is too much to hold
	} {
		for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
			for _, pieces := range []func(io.Reader) io.Reader{iotest.DataErrReader, iotest.OneByteReader} {
				text := strings.ReplaceAll(first, "\n", lineEnd)
				base := streaming(func(context.Context) io.Reader { return pieces(strings.NewReader(text)) }, says("data: second\n\n"))
				want := text
				if retried {
					want = "data: second\n\n"
				}
				if got := ask(newClient(t, base, repeating, reboundhttp.WithEventStreams())); got.body != want || got.bodyErr != nil {
					t.Errorf("%.99q: %.99v", text, got)
				}
			}
		}
	}
}

func TestAStreamThatFailsEarlyIsRetriedOverRealConnections(t *testing.T) {
	onBothProtocols(t, func(w http.ResponseWriter, req *http.Request) {
		var out io.Writer = w
		flush := func() error { return nil }
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Content-Encoding", req.Header.Get("Accept-Encoding"))
		switch req.Header.Get("Accept-Encoding") {
		case "gzip":
			packer := gzip.NewWriter(w)
			out, flush = packer, packer.Flush
		case "deflate":
			packer := zlib.NewWriter(w)
			out, flush = packer, packer.Flush
		}
		send := func(text string) {
			_, _ = io.WriteString(out, text)
			_ = flush()
			w.(http.Flusher).Flush()
		}
		switch send(": wait\n\n"); req.Header.Get("Attempt") {
		case "1":
			panic(http.ErrAbortHandler)
		case "2":
			send(overloaded)
		default:
			send(token)
			<-req.Context().Done() // so the first event must be handed over by itself
		}
	}, func(t *testing.T, url string, base http.RoundTripper) {
		numbered := roundTripFunc(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.Header.Set("Attempt", fmt.Sprint(rebound.Attempt(req.Context())))
			return base.RoundTrip(req)
		})
		for _, encoding := range []string{"", "identity", "gzip", "deflate"} {
			req := request(t, "POST", url, strings.NewReader("hello"))
			if encoding != "" {
				req.Header.Set("Accept-Encoding", encoding)
			}
			resp, err := newClient(t, numbered, "TIMEOUT(1m) > "+repeating, reboundhttp.WithEventStreams()).Do(req)
			if err != nil {
				t.Fatal(err)
			}
			want := ": wait\n\n" + token
			got, err := io.ReadAll(io.LimitReader(resp.Body, int64(len(want))))
			if _ = resp.Body.Close(); string(got) != want {
				t.Errorf("%q: %q, %v", encoding, got, err)
			}
		}
	})
}

func TestHoldingAStreamMakesNoWriteSafeToResend(t *testing.T) {
	breaks := func(context.Context) io.Reader { return iotest.ErrReader(io.ErrUnexpectedEOF) }
	if got := ask(newClient(t, streaming(breaks, says(token)), quick, reboundhttp.WithEventStreams())); !reboundhttp.OutcomeUnknown(got.err) {
		t.Error(got)
	}
	if got := ask(newClient(t, streaming(says(overloaded), says(token)), quick, reboundhttp.WithEventStreams())); got.body != overloaded {
		t.Error(got)
	}
	if got := ask(newClient(t, streaming(breaks, says(overloaded)), repeating, reboundhttp.WithEventStreams())); !reboundhttp.OutcomeUnknown(got.err) {
		t.Error(got)
	}
	c := newClient(t, streaming(says(overloaded)), repeating, reboundhttp.WithEventStreams())
	if got := ask(c); got.body != overloaded || c.attempts() != 3 {
		t.Error(got, c.attempts())
	}
}

// every is a stream that sends each of its texts after a gap.
func every(gap time.Duration, texts ...string) func(context.Context) io.Reader {
	return func(ctx context.Context) io.Reader {
		r, w := io.Pipe()
		go func() {
			defer func() { _ = w.CloseWithError(ctx.Err()) }()
			for _, text := range texts {
				select {
				case <-time.After(gap):
					_, _ = io.WriteString(w, text)
				case <-ctx.Done():
					return
				}
			}
		}()
		return r
	}
}

func TestTimeoutLimitsTheSilenceOfAHeldStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		base := streaming(every(time.Hour, token), every(900*ms, ":\n", ":\n", ":\n", token))
		c, began := newClient(t, base, "TIMEOUT(1s, idle:none) > "+repeating, reboundhttp.WithEventStreams()), time.Now()
		if got := ask(c); got.body != ":\n:\n:\n"+token || len(c.seen(rebound.EventTimeout)) != 1 || time.Since(began) != 4601*ms {
			t.Error(got, time.Since(began))
		}
	})
}

func TestALaterErrorEventIsAFailureAndIsNotRetried(t *testing.T) {
	invalid := strings.Replace(overloaded, "overloaded_error", "invalid_request_error", 1)
	for later, opens := range map[string]bool{overloaded: true, invalid: false, token: false} {
		for _, stream := range []func(context.Context) io.Reader{says(token + later), every(0, token, later)} {
			c := newClient(t, streaming(stream), "TIMEOUT(1m) > "+repeating+" > CB(50%, wait:1m)", reboundhttp.WithEventStreams())
			for range 5 {
				resp, err := c.Get("http://model.test")
				if err != nil {
					t.Fatal(err)
				}
				got, _ := io.ReadAll(io.LimitReader(resp.Body, int64(len(token+later)))) // an SDK stops at the error
				if _ = resp.Body.Close(); string(got) != token+later {
					t.Errorf("%q", got)
				}
			}
			for _, e := range c.seen(rebound.EventCall) {
				if (e.Err == nil) != (later == token) || strings.Contains(fmt.Sprint(e.Err), "secret") {
					t.Errorf("%q: %v", later, e.Err)
				}
			}
			if attempts := c.attempts(); attempts != 5 || errors.Is(ask(c).err, rebound.ErrOpen) != opens {
				t.Errorf("%q: %d attempts", later, attempts)
			}
		}
	}
}
