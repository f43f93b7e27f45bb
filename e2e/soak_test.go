package e2e

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundhttp"
)

var (
	soakCalls = flag.Int("soak.calls", 3000, "calls that each part of the soak sends")
	soakRate  = flag.Int("soak.rate", 1000, "the most attempts a second that its policies allow to one server")
	soakSeed  = flag.Uint64("soak.seed", 1, "fixes its calls and faults")
)

const soakCallers, soakSlots, soakBurst = 200, 64, 50

func hasKey(id int) bool { return id%5 == 4 }

// soakProfile has the steps whose limits are given. LIMIT is innermost, so that what it passes goes straight out.
func soakProfile(rng *rand.Rand) string {
	return fmt.Sprintf("%s > BULKHEAD(%d, queue:150) > LIMIT(%d/s, burst:%d)", outerSteps(rng), soakSlots-rng.IntN(16), *soakRate-rng.IntN(*soakRate/10), soakBurst)
}

// adaptiveProfile adds the steps that find their limits, shadows that would refuse most calls, and each kind of FAULT.
func adaptiveProfile(rng *rand.Rand) string {
	return fmt.Sprintf("%s > CB(1%%, minCalls:5, shadow:true) > BULKHEAD(1, shadow:true) > LIMIT(10/s, shadow:true) > LIMIT(auto) > BULKHEAD(auto, min:%d) > "+
		"BULKHEAD(%d, queue:20) > LIMIT(%d/s, burst:%d) > FAULT(1%%) > FAULT(1%%, status:503) > FAULT(1%%, delay:%dms)",
		outerSteps(rng), 16+rng.IntN(16), soakSlots-rng.IntN(16), *soakRate-rng.IntN(*soakRate/10), soakBurst, 1+rng.IntN(20))
}

func outerSteps(rng *rand.Rand) string {
	return fmt.Sprintf("default: DEADLINE(5s) > TIMEOUT(%dms) > RETRY(%d, waitDuration:1ms, backoff:2, jitter:full, budget:30%%, reserve:100) > "+
		"CB(%d%%, minCalls:20, window:40, wait:20ms) > HEDGE(%dms)", 300+rng.IntN(200), 2+rng.IntN(3), 60+rng.IntN(20), 50+rng.IntN(100))
}

// Odd calls go by HTTP/2.
type bothVersions [2]*http.Transport

func newBothVersions() bothVersions {
	b := bothVersions{{MaxIdleConnsPerHost: soakCallers}, {Protocols: new(http.Protocols)}}
	b[1].Protocols.SetUnencryptedHTTP2(true)
	return b
}

func (b bothVersions) RoundTrip(req *http.Request) (*http.Response, error) {
	return b[must(strconv.Atoi(req.URL.Path[1:]))%2].RoundTrip(req)
}

func (b bothVersions) closeIdle() {
	b[0].CloseIdleConnections()
	b[1].CloseIdleConnections()
}

// A soak sends calls to a faultyService by some way, and checks what the callers get.
type soak struct {
	t       *testing.T
	service *faultyService
	profile func(*rand.Rand) string
	path    string // of the profile's file

	url string
	// send makes a call. The function that it returns, if any, is called when the response has been closed.
	send      func(*http.Request) (*http.Response, func(), error)
	rewritten func()                     // is told of each new version of the file, if it is set
	served    func(*http.Response, bool) // is shown each response and whether its call was a slow one, if it is set

	mu     sync.Mutex
	counts map[string]int
}

func newSoak(t *testing.T, service *faultyService, profile func(*rand.Rand) string) *soak {
	path := workspace{t, t.TempDir()}.write("rebound.yaml", profile(rand.New(rand.NewPCG(*soakSeed, 1))))
	return &soak{t: t, service: service, profile: profile, path: path, url: service.urls[0], counts: map[string]int{}}
}

func (s *soak) count(what string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts[what]++
}

// run makes every call, while the profile's file is rewritten. A call that is refused is made again.
func (s *soak) run() {
	began := time.Now()
	ctx, stop := context.WithCancel(s.t.Context())
	var rewriter, callers sync.WaitGroup
	rewriter.Go(func() { s.rewrite(ctx) })
	var next atomic.Int64
	for range soakCallers {
		callers.Go(func() {
			for id := int(next.Add(1)) - 1; id < *soakCalls && !s.t.Failed(); id = int(next.Add(1)) - 1 {
				for rng := rand.New(rand.NewPCG(*soakSeed, uint64(id))); !s.call(id, rng) && !s.t.Failed(); {
					time.Sleep(10 * time.Millisecond)
				}
			}
		})
	}
	callers.Wait()
	stop()
	rewriter.Wait()
	s.t.Logf("%d calls in %v", *soakCalls, time.Since(began).Round(time.Second))
}

// call makes one call, and reports whether it was admitted.
func (s *soak) call(id int, rng *rand.Rand) (admitted bool) {
	priority := [...]rebound.Priority{rebound.Low, rebound.Normal, rebound.High, rebound.Critical}[id/10%4]
	ctx, cancel := context.WithCancel(rebound.WithPriority(context.Background(), priority))
	defer cancel()
	method, body := [...]string{"GET", "GET", "PUT", "POST", "POST"}[id%5], io.Reader(nil)
	if method != "GET" {
		if body = bytes.NewReader(payload(id)); rng.IntN(2) == 0 {
			body = io.MultiReader(body) // which has no GetBody
		}
	}
	req := must(http.NewRequestWithContext(ctx, method, fmt.Sprint(s.url, "/", id), body))
	if hasKey(id) {
		req.Header.Set("Idempotency-Key", strconv.Itoa(id))
	}
	if rng.IntN(50) == 0 {
		defer time.AfterFunc(time.Duration(rng.IntN(200_000))*time.Microsecond, cancel).Stop()
	}
	resp, ended, err := s.send(req)
	if ended != nil {
		defer ended()
	}
	if (resp == nil) == (err == nil) {
		s.t.Errorf("call %d ended with %v and %v", id, resp, err)
		return true
	}
	if err == nil {
		defer resp.Body.Close()
	}
	switch {
	case errors.Is(err, rebound.ErrRejected), err == nil && resp.Header.Get("Rebound-Refused") != "":
		s.count("refused at priority " + priority.String())
		// Before a proxy, net/http itself resends a call that is safe to repeat, and only the second may have been refused.
		if direct := s.url == s.service.urls[0]; s.service.calls[id].arrivals.Load() > 0 && (direct || method == "POST" && !hasKey(id)) {
			s.t.Errorf("call %d arrived, yet was refused: %v", id, err)
		}
		return false
	case reboundhttp.OutcomeUnknown(err), err == nil && resp.Header.Get("Rebound-Outcome") == "unknown":
		s.count("outcome unknown")
	case err != nil:
		s.count("failed")
	default:
		s.count(s.read(id, resp))
	}
	return true
}

// read checks a response's body, and returns the call's outcome.
func (s *soak) read(id int, resp *http.Response) string {
	got, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= 500 && (resp.Header.Get("Rebound-Injected") != "" || resp.Header.Get("Served") == "" && bytes.HasPrefix(got, []byte("rebound: "))) {
		return "failed" // the words are a FAULT's, or the proxy's
	}
	if want := payload(id); err == nil && len(got) != len(want) || !bytes.HasPrefix(want, got) {
		s.t.Errorf("call %d got a corrupt body of %d bytes with %d", id, len(got), resp.StatusCode)
	}
	if err != nil {
		return "body broke off"
	}
	if s.served != nil {
		s.served(resp, isSlow(id))
	}
	return "status " + strconv.Itoa(resp.StatusCode)
}

// rewrite changes the file until ctx ends. Every third version is rubbish.
func (s *soak) rewrite(ctx context.Context) {
	rng := rand.New(rand.NewPCG(*soakSeed, 0))
	for version := 0; ctx.Err() == nil; version++ {
		text := s.profile(rng)
		if version%3 == 1 {
			text = []string{"", "\x00\xff", "default: RETRY(", "other: CB", "default: [1"}[rng.IntN(5)]
		}
		must(0, os.WriteFile(s.path+".new", []byte(text), 0o600))
		must(0, os.Rename(s.path+".new", s.path))
		if s.rewritten != nil {
			s.rewritten()
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// A usage is what a process holds.
type usage struct{ goroutines, descriptors, heapKiB int }

// awaitRest fails the test unless the usage comes back to what it was, but for some slack.
func (s *soak) awaitRest(before, slack usage, measure func() usage) {
	for end := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		after := measure()
		rests := after.goroutines <= before.goroutines+slack.goroutines && after.descriptors <= before.descriptors+slack.descriptors &&
			after.heapKiB <= before.heapKiB+slack.heapKiB
		if rests || time.Now().After(end) {
			if s.t.Logf("before %+v, after %+v", before, after); !rests {
				s.t.Error("something has leaked")
			}
			return
		}
	}
}

// report prints the counts, and fails the test if the run did not meet each of the things that it is meant to try.
func (s *soak) report(wanted ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, what := range append(wanted, "event retry", "event hedge", "rubbish refused", "outcome unknown", "body broke off") {
		if s.counts[what] == 0 {
			s.t.Errorf("the run had no %s", what)
		}
	}
	var table strings.Builder
	for _, what := range slices.Sorted(maps.Keys(s.counts)) {
		fmt.Fprintf(&table, "\n%9d %s", s.counts[what], what)
	}
	for at := range s.service.requests {
		requests := s.service.requests[at].Load()
		if fmt.Fprintf(&table, "\n%9d requests to server %d", requests, at); requests == 0 {
			s.t.Errorf("server %d was never tried", at)
		}
	}
	s.t.Log(table.String())
}
