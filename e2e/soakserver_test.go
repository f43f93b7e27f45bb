package e2e

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"testing"
	"time"
)

// payload is the body of a call and of its replies. A few are past the size that one write takes.
func payload(id int) []byte {
	repeats := 1 + id%37
	if id%101 == 0 {
		repeats = 5000
	}
	return bytes.Repeat(fmt.Appendf(nil, "%d;", id), repeats)
}

// A faultyServer fails the test if a body is corrupt, or a write without a key runs twice.
type faultyServer struct {
	*httptest.Server
	t              *testing.T
	seed           uint64
	arrivals, runs []atomic.Int32 // for each call
}

func newFaultyServer(t *testing.T, calls int, seed uint64) *faultyServer {
	s := &faultyServer{t: t, seed: seed, arrivals: make([]atomic.Int32, calls), runs: make([]atomic.Int32, calls)}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetHTTP1(true)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	return s
}

func (s *faultyServer) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	id := must(strconv.Atoi(req.URL.Path[1:]))
	want, luck := payload(id), rand.New(rand.NewPCG(s.seed+uint64(s.arrivals[id].Add(1)), uint64(id))).IntN(1000)
	got, err := io.ReadAll(req.Body)
	if !bytes.HasPrefix(want, got) || err == nil && req.Method != http.MethodGet && len(got) != len(want) {
		s.t.Errorf("call %d sent a corrupt body of %d bytes", id, len(got))
	}
	status, throttled := http.StatusOK, luck < 20
	if !throttled && s.runs[id].Add(1) > 1 && req.Method == http.MethodPost && req.Header.Get("Idempotency-Key") == "" {
		s.t.Errorf("call %d, a write without a key, ran twice", id)
	}
	pause := func(d time.Duration) {
		select {
		case <-time.After(d):
		case <-req.Context().Done():
		}
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(want)))
	switch {
	case throttled:
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After-Ms", "5")
	case luck < 40, id%20_000/100 == 20: // the second is an outage, which opens the breaker
		status = http.StatusServiceUnavailable
	case luck < 55:
		panic(http.ErrAbortHandler) // drops the connection, or resets the stream
	case luck < 57:
		pause(time.Minute)
	case luck < 62:
		pause(200 * time.Millisecond)
	case luck < 72:
		_, _ = w.Write(want[:len(want)/2])
		if w.(http.Flusher).Flush(); luck == 71 {
			pause(time.Minute)
		}
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
	_, _ = w.Write(want)
}
