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

// stretchOf numbers the hundreds of a cycle of calls. Some stretches have trouble of their own.
func stretchOf(id int) int { return id % 20_000 / 100 }

func isThrottled(id int) bool { return stretchOf(id) == 3 }
func isSlow(id int) bool      { return stretchOf(id) >= 6 && stretchOf(id) < 10 }  // so that calls press on the bulkhead
func isOutage(id int) bool    { return stretchOf(id) >= 20 && stretchOf(id) < 22 } // which opens a breaker

// A faultyService is some servers with one ledger. It fails the test if a body is corrupt, a write without a key runs
// twice, or a write with one runs both at a replica and at the stranger, which does not know their keys.
type faultyService struct {
	t        *testing.T
	seed     uint64
	strays   int // how many requests in a thousand are throttled at random
	began    time.Time
	urls     []string
	requests []atomic.Int64 // for each server
	calls    []struct{ arrivals, runs, strangerRuns atomic.Int32 }
}

// stranger is the number of the server that is no replica of the others.
const stranger = 2

func newFaultyService(t *testing.T, servers, strays int) *faultyService {
	s := &faultyService{t: t, seed: *soakSeed, strays: strays, began: time.Now(), requests: make([]atomic.Int64, servers)}
	s.calls = make([]struct{ arrivals, runs, strangerRuns atomic.Int32 }, *soakCalls)
	for at := range servers {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { s.serve(at, w, req) }))
		server.Config.Protocols = new(http.Protocols)
		server.Config.Protocols.SetHTTP1(true)
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
		t.Cleanup(server.Close)
		s.urls = append(s.urls, server.URL)
	}
	return s
}

func (s *faultyService) carryOut(at, id int, req *http.Request) {
	call := &s.calls[id]
	if at == stranger {
		call.strangerRuns.Add(1)
	} else {
		call.runs.Add(1)
	}
	switch here, there := call.runs.Load(), call.strangerRuns.Load(); {
	case req.Method != http.MethodPost:
	case here+there > 1 && !hasKey(id):
		s.t.Errorf("call %d, a write without a key, ran twice", id)
	case here > 0 && there > 0:
		s.t.Errorf("call %d, a write with a key, ran at two services", id)
	}
}

func (s *faultyService) serve(at int, w http.ResponseWriter, req *http.Request) {
	id, arrived := must(strconv.Atoi(req.URL.Path[1:])), time.Since(s.began)
	s.requests[at].Add(1)
	arrivals := s.calls[id].arrivals.Add(1)
	want, luck := payload(id), rand.New(rand.NewPCG(s.seed+uint64(arrivals), uint64(id))).IntN(1000)
	got, err := io.ReadAll(req.Body)
	if !bytes.HasPrefix(want, got) || err == nil && req.Method != http.MethodGet && len(got) != len(want) {
		s.t.Errorf("call %d sent a corrupt body of %d bytes", id, len(got))
	}
	status, throttled := http.StatusOK, luck < s.strays || isThrottled(id) && id%10 == 0 && arrivals == 1
	if !throttled {
		s.carryOut(at, id, req)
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
	case luck >= 980, isOutage(id):
		status = http.StatusServiceUnavailable
	case luck >= 965:
		panic(http.ErrAbortHandler) // drops the connection, or resets the stream
	case luck >= 963:
		pause(time.Minute)
	case luck >= 953:
		_, _ = w.Write(want[:len(want)/2])
		if w.(http.Flusher).Flush(); luck == 953 {
			pause(time.Minute)
		}
		panic(http.ErrAbortHandler)
	case luck >= 948, isSlow(id):
		pause(200 * time.Millisecond)
	}
	w.Header().Set("Served", fmt.Sprint(at, int64(arrived), int64(time.Since(s.began))))
	w.WriteHeader(status)
	_, _ = w.Write(want)
}
