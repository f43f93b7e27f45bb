package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundhttp"
)

var (
	soakCalls = flag.Int("soak.calls", 5000, "calls that the soak sends")
	soakRate  = flag.Int("soak.rate", 1000, "the most attempts a second that its policies allow")
	soakSeed  = flag.Uint64("soak.seed", 1, "fixes its calls and faults")
)

const soakCallers, soakSlots, soakBurst = 200, 64, 50

// soakProfile has every step. LIMIT is innermost, so that what it passes goes straight out.
func soakProfile(rng *rand.Rand) string {
	return fmt.Sprintf("soak: DEADLINE(5s) > TIMEOUT(%dms) > RETRY(%d, waitDuration:1ms, backoff:2, jitter:full, budget:30%%, reserve:100) > "+
		"CB(%d%%, minCalls:20, window:40, wait:20ms) > HEDGE(%dms) > BULKHEAD(%d, queue:150) > LIMIT(%d/s, burst:%d)\n",
		300+rng.IntN(200), 2+rng.IntN(3), 60+rng.IntN(20), 50+rng.IntN(100), soakSlots-rng.IntN(16), *soakRate-rng.IntN(*soakRate/10), soakBurst)
}

// A meter is a base transport that watches what the policy lets out.
type meter struct {
	http.RoundTripper
	mu                 sync.Mutex
	inFlight, mostBusy int
	last               time.Time
	ahead, mostAhead   float64 // attempts, over what the rate allows
}

func (m *meter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodOptions { // it retires a connection, and is never sent
		return m.RoundTripper.RoundTrip(req)
	}
	m.mu.Lock()
	now := time.Now()
	m.inFlight++
	m.ahead, m.last = max(m.ahead-now.Sub(m.last).Seconds()*float64(*soakRate), 0)+1, now
	m.mostBusy, m.mostAhead = max(m.mostBusy, m.inFlight), max(m.mostAhead, m.ahead)
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.inFlight--
	}()
	return m.RoundTripper.RoundTrip(req)
}

// Odd calls go by HTTP/2.
type bothVersions [2]*http.Transport

func (b bothVersions) RoundTrip(req *http.Request) (*http.Response, error) {
	return b[must(strconv.Atoi(req.URL.Path[1:]))%2].RoundTrip(req)
}

type endingsKey struct{}

type soak struct {
	t      *testing.T
	server *faultyServer
	client *http.Client
	mu     sync.Mutex
	counts map[string]int
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

func (s *soak) observe(ctx context.Context, e rebound.Event) {
	if e.Kind == rebound.EventCall {
		ctx.Value(endingsKey{}).(*atomic.Int32).Add(1)
	}
	s.count("event " + e.Kind.String())
}

// call makes one call, and reports whether it was sent.
func (s *soak) call(id int, rng *rand.Rand) (sent bool) {
	var endings atomic.Int32
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), endingsKey{}, &endings))
	defer cancel()
	method, body := [...]string{"GET", "GET", "PUT", "POST", "POST"}[id%5], io.Reader(nil)
	if method != "GET" {
		if body = bytes.NewReader(payload(id)); rng.IntN(2) == 0 {
			body = io.MultiReader(body) // which has no GetBody
		}
	}
	req := must(http.NewRequestWithContext(ctx, method, fmt.Sprint(s.server.URL, "/", id), body))
	if id%5 == 4 {
		req.Header.Set("Idempotency-Key", strconv.Itoa(id))
	}
	if rng.IntN(50) == 0 {
		defer time.AfterFunc(time.Duration(rng.IntN(200_000))*time.Microsecond, cancel).Stop()
	}
	resp, err := s.client.Transport.RoundTrip(req)
	defer func() { // a call ends with its response's body
		if n := endings.Load(); (resp == nil) == (err == nil) || n > 1 || n == 0 && ctx.Err() == nil {
			s.t.Errorf("call %d ended %d times, with %v and %v", id, n, resp, err)
		}
	}()
	if errors.Is(err, rebound.ErrRejected) {
		if s.count("refused"); s.server.arrivals[id].Load() > 0 {
			s.t.Errorf("call %d arrived, yet: %v", id, err)
		}
		return false
	}
	outcome := "failed"
	if err == nil {
		got, err := io.ReadAll(resp.Body)
		if outcome = "status " + strconv.Itoa(resp.StatusCode); err != nil {
			outcome = "body broke off"
		}
		if want := payload(id); !bytes.HasPrefix(want, got) || err == nil && len(got) != len(want) {
			s.t.Errorf("call %d got a corrupt body of %d bytes with %d", id, len(got), resp.StatusCode)
		}
		_ = resp.Body.Close()
	} else if reboundhttp.OutcomeUnknown(err) {
		outcome = "outcome unknown"
	}
	s.count(outcome)
	return true
}

// rewrite changes the file until ctx ends. A third of its versions are rubbish.
func rewrite(ctx context.Context, path string) {
	for rng := rand.New(rand.NewPCG(*soakSeed, 0)); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
		text := soakProfile(rng)
		if rng.IntN(3) == 0 {
			text = []string{"", "\x00\xff", "soak: RETRY(", "other: CB", "soak: [1"}[rng.IntN(5)]
		}
		must(0, os.WriteFile(path+".new", []byte(text), 0o600))
		must(0, os.Rename(path+".new", path))
	}
}

type usage struct{ goroutines, descriptors, heapKiB int }

func measureUsage() usage {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&memory)
	descriptors, _ := os.ReadDir("/dev/fd")
	return usage{runtime.NumGoroutine(), len(descriptors), int(memory.HeapAlloc >> 10)}
}

func TestSoak(t *testing.T) {
	s := &soak{t: t, server: newFaultyServer(t, *soakCalls, *soakSeed), counts: map[string]int{}}
	path := workspace{t, t.TempDir()}.write("rebound.yaml", soakProfile(rand.New(rand.NewPCG(*soakSeed, 1))))
	profiles := must(config.Load(path, config.OnError(func(error) { s.count("rubbish refused") })))
	transports := bothVersions{{MaxIdleConnsPerHost: soakCallers}, {Protocols: new(http.Protocols)}}
	transports[1].Protocols.SetUnencryptedHTTP2(true)
	out := &meter{RoundTripper: transports}
	s.client = &http.Client{Transport: reboundhttp.NewTransport(out, must(profiles.Policy("soak", rebound.WithObserver(s.observe))))}
	before, began := measureUsage(), time.Now()

	ctx, stop := context.WithCancel(t.Context())
	var background, callers sync.WaitGroup
	background.Go(func() { profiles.Watch(ctx, 20*time.Millisecond) })
	background.Go(func() { rewrite(ctx, path) })
	var next atomic.Int64
	for range soakCallers {
		callers.Go(func() {
			for id := int(next.Add(1)) - 1; id < *soakCalls && !t.Failed(); id = int(next.Add(1)) - 1 {
				for rng := rand.New(rand.NewPCG(*soakSeed, uint64(id))); !s.call(id, rng) && !t.Failed(); {
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	callers.Wait()
	stop()
	background.Wait()
	took := time.Since(began)

	var after usage
	for end := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		transports[0].CloseIdleConnections()
		transports[1].CloseIdleConnections()
		// The runtime keeps the record of each goroutine that it ever had at once, which takes heap.
		if after = measureUsage(); after.goroutines <= before.goroutines && after.descriptors <= before.descriptors && after.heapKiB <= before.heapKiB+1024 {
			break
		} else if time.Now().After(end) {
			t.Errorf("it began with %+v, and left %+v", before, after)
			break
		}
	}
	// Attempts that LIMIT has passed can bunch up before they reach the meter, but only as many as hold a slot.
	if out.mostBusy > soakSlots || out.mostAhead > soakBurst+soakSlots {
		t.Error("a limit did not hold")
	}
	for _, what := range []string{"event retry", "event hedge", "event timeout", "event update", "event breaker-change", "rubbish refused", "outcome unknown", "body broke off"} {
		if s.counts[what] == 0 {
			t.Errorf("the run had no %s", what)
		}
	}
	t.Logf("%d calls in %v: %v\nmost in flight %d, most ahead of the rate %.0f\nbefore %+v, after %+v",
		*soakCalls, took.Round(time.Second), s.counts, out.mostBusy, out.mostAhead, before, after)
}
