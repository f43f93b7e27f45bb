package reboundhttp_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

func noise(n int) []byte {
	b := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

type countedBody struct {
	io.Reader
	closes chan struct{}
}

func (b *countedBody) Close() error {
	b.closes <- struct{}{}
	return nil
}

func TestABodyIsResentWholeOrNotAtAll(t *testing.T) {
	for _, c := range []struct {
		size    int
		known   bool
		getBody bool
		limit   int64
		want    int
	}{
		{10, false, false, 1 << 20, 3},
		{1 << 20, false, false, 1 << 20, 3},
		{1 << 20, true, false, 1 << 20, 3},
		{1<<20 + 1, false, false, 1 << 20, 1},
		{1<<20 + 1, true, false, 1 << 20, 1},
		{2 << 20, true, false, 2 << 20, 3},
		{2 << 20, true, true, 0, 3},
	} {
		payload, server := noise(c.size), scripted(t, reply{Status: 503})
		body := &countedBody{bytes.NewReader(payload), make(chan struct{}, 9)}
		req := request(t, "PUT", server.URL, body)
		if c.known {
			req.ContentLength = int64(c.size)
		}
		if c.getBody {
			req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(payload)), nil }
		}
		var opts []reboundhttp.Option
		if c.limit != 1<<20 {
			opts = append(opts, reboundhttp.WithReplayLimit(c.limit))
		}
		got := newClient(t, nil, "TIMEOUT(1m) > "+quick, opts...).do(req)
		if <-body.closes; got.status != 503 || len(server.Requests()) != c.want || len(body.closes) != 0 || req.Body != body {
			t.Errorf("%+v: %v after %d attempts and %d more closes", c, got, len(server.Requests()), len(body.closes))
		}
		for _, r := range server.Requests() {
			if !bytes.Equal(r.Body, payload) {
				t.Errorf("%+v: %d bytes arrived", c, len(r.Body))
			}
		}
	}
}

func TestABodyThatWasCutOffHalfWayIsResentWhole(t *testing.T) {
	t.Parallel()
	for _, http2 := range []bool{false, true} {
		payload := noise(600 << 10)
		var calls atomic.Int32
		second := make(chan struct{})
		url, base := start(t, http2, func(w http.ResponseWriter, r *http.Request) {
			if calls.Add(1) == 1 {
				_, _ = io.CopyN(io.Discard, r.Body, 100<<10)
				w.Header().Set("Connection", "close")
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			close(second)
			if got, _ := io.ReadAll(r.Body); !bytes.Equal(got, payload) {
				t.Errorf("%d bytes arrived", len(got))
			}
		})
		source, sink := io.Pipe()
		go func() {
			_, _ = sink.Write(payload[:400<<10])
			<-second
			_, _ = sink.Write(payload[400<<10:])
			_ = sink.Close()
		}()
		if got := newClient(t, base, quick).do(request(t, "PUT", url, source)); got.status != 200 {
			t.Error(got)
		}
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func TestAHugeBodyIsStreamedOnceInConstantMemory(t *testing.T) {
	size := int64(2_000_000_000)
	if testing.Short() {
		size /= 20
	}
	var received, most int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for n, stats := int64(1), new(runtime.MemStats); n > 0; received += n {
			n, _ = io.CopyN(io.Discard, r.Body, size/8)
			runtime.GC()
			runtime.ReadMemStats(stats)
			most = max(most, int64(stats.HeapAlloc))
		}
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	c := newClient(t, nil, quick)
	if got := c.do(request(t, "PUT", server.URL, io.LimitReader(zeros{}, size))); got.status != 503 {
		t.Fatal(got)
	}
	server.Close()
	if received != size || c.attempts() != 1 || most > 64<<20 {
		t.Errorf("%d bytes in %d attempts, with a heap of up to %d", received, c.attempts(), most)
	}
}

func TestABodyThatFailsIsNotRetriedOrCounted(t *testing.T) {
	c := newClient(t, nil, quick+" > CB(minCalls:1)")
	body := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	err := c.do(request(t, "PUT", scripted(t).URL, body)).err
	if err == nil || c.attempts() != 1 || len(c.seen(rebound.EventBreakerChange)) != 0 {
		t.Errorf("%d attempts: %v", c.attempts(), err)
	}

	failing, short := request(t, "PUT", scripted(t).URL, iotest.ErrReader(errors.New("disk error"))), request(t, "PUT", scripted(t).URL, stream(strings.NewReader("x")))
	failing.GetBody = func() (io.ReadCloser, error) { return failing.Body, nil }
	for _, req := range []*http.Request{failing, short} {
		req.ContentLength, c = 10, newClient(t, nil, quick+" > CB(minCalls:1)")
		if err := c.do(req).err; err == nil || len(c.seen(rebound.EventRetry))+len(c.seen(rebound.EventBreakerChange)) != 0 {
			t.Errorf("%d attempts: %v", c.attempts(), err)
		}
	}

	server, errGone := scripted(t, reply{Status: 503}), errors.New("gone")
	req := request(t, "PUT", server.URL, strings.NewReader("x"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, errGone }
	if err := newClient(t, nil, quick).do(req).err; !errors.Is(err, errGone) || len(server.Requests()) != 1 {
		t.Error(err)
	}
}

func TestARefusedRequestsBodyIsClosed(t *testing.T) {
	c := newClient(t, nil, "CB")
	c.policy.ForceOpen()
	for _, getBody := range []func() (io.ReadCloser, error){nil, func() (io.ReadCloser, error) { return http.NoBody, nil }} {
		body := &countedBody{strings.NewReader("x"), make(chan struct{}, 9)}
		req := request(t, "POST", scripted(t).URL, body)
		req.GetBody = getBody
		if err := c.do(req).err; !errors.Is(err, rebound.ErrRejected) || len(body.closes) != 1 {
			t.Errorf("%v, %d closes", err, len(body.closes))
		}
	}
}
