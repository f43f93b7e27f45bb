//go:build unix

package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
)

// proxySlack allows for the request that reads the metrics, for what the proxy starts after it has begun to
// answer, and for garbage, which nothing can make another process collect.
var proxySlack = usage{goroutines: 4, descriptors: 2, heapKiB: 96 << 10}

func TestSoakOfTheProxy(t *testing.T) {
	s, u := newSoak(t, newFaultyService(t, 2, 0), adaptiveProfile), proxyUser{t, buildCommand(t), t.TempDir()}
	// Its messages go to a file, since it reports each version of the profile that it refuses.
	proxy := u.launch("sh", "-c", `exec "$0" "$@" 2>messages`, u.binary, "proxy", "--upstream", s.service.urls[0], "--upstream", s.service.urls[1], "--spread",
		"-f", s.path, "--propagate", "--admin", "127.0.0.1:0", "--access-log", "/dev/null")
	admin, transports := proxy.nextLine(), newBothVersions()
	metrics := func() map[string]float64 { return readMetrics(admin) }
	measure := func() usage {
		transports.closeIdle()
		m := metrics()
		descriptors, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", proxy.Process.Pid)) // only Linux tells
		return usage{int(m["go_goroutines"]), len(descriptors), int(m["go_memstats_heap_alloc_bytes"]) >> 10}
	}

	var sent, answered atomic.Int64
	var slots slotLedger
	s.url = proxy.url
	s.rewritten = func() { _ = proxy.Process.Signal(syscall.SIGHUP) }
	s.served = slots.note
	s.send = func(req *http.Request) (*http.Response, func(), error) {
		req.Header.Set("Rebound-Priority", rebound.PriorityOf(req.Context()).String())
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Add(1) }} // net/http may resend by itself
		resp, err := transports.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
		if err == nil {
			answered.Add(1)
		}
		return resp, nil, err
	}
	before, began := measure(), time.Now()
	s.run()
	s.awaitRest(before, proxySlack, measure)

	m := metrics()
	if calls := int64(m["rebound_calls_total"]); calls < answered.Load() || calls > sent.Load() {
		t.Errorf("the proxy ended %d calls, of %d that were sent and %d that were answered", calls, sent.Load(), answered.Load())
	}
	for _, gauge := range []string{"rebound_proxy_requests_in_flight", "rebound_bulkhead_running", "rebound_bulkhead_waiting", "rebound_limiter_waiting"} {
		if left, found := m[gauge]; left != 0 || !found {
			t.Errorf("%s is %v, or missing", gauge, left)
		}
	}
	for at := range s.service.requests {
		if n := s.service.requests[at].Load(); float64(n) > soakBurst+time.Since(began).Seconds()*float64(*soakRate) {
			t.Errorf("server %d got %d requests", at, n)
		}
	}
	if busiest := slots.most(); busiest > soakSlots {
		t.Errorf("%d requests were at one server together", busiest)
	}
	t.Logf("most in flight %d, peak memory %.0f MiB", slots.most(), m["process_resident_memory_peak_bytes"]/(1<<20))
	for what, name := range map[string]string{
		"event attempt": "rebound_attempts_total", "event retry": "rebound_retries_total", "event hedge": "rebound_hedges_total",
		"event fault": "rebound_faults_total", "rubbish refused": "rebound_proxy_reload_errors_total",
	} {
		s.counts[what] = int(m[name])
	}
	s.report("event fault")
	if must(0, proxy.Process.Signal(syscall.SIGTERM)); proxy.Wait() != nil || strings.Contains(fmt.Sprint(u.lines("messages")), "panic") {
		t.Error(proxy.ProcessState, u.lines("messages"))
	}
}

// readMetrics returns the sum of each metric's series.
func readMetrics(admin string) map[string]float64 {
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	resp, err := client.Get(strings.TrimSuffix(admin, "/") + "/metrics")
	must(0, err)
	defer resp.Body.Close()
	sums := map[string]float64{}
	for line := range strings.Lines(string(must(io.ReadAll(resp.Body)))) {
		if value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " ")+1:]), 64); err == nil {
			sums[line[:strings.IndexAny(line, "{ ")]] += value
		}
	}
	return sums
}

// A slotLedger finds how many requests a server had at once. It counts only those whose answer reached the caller.
// Each of those held a slot all along, whereas a server learns late of one that has been abandoned.
type slotLedger struct {
	mu      sync.Mutex
	changes []slotChange
}

type slotChange struct{ server, at, by int64 }

func (l *slotLedger) note(resp *http.Response, slow bool) {
	if !slow {
		return
	}
	var server, from, to int64
	must(fmt.Sscan(resp.Header.Get("Served"), &server, &from, &to))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changes = append(l.changes, slotChange{server, from, 1}, slotChange{server, to, -1})
}

func (l *slotLedger) most() (most int64) {
	slices.SortFunc(l.changes, func(a, b slotChange) int { return cmp.Or(cmp.Compare(a.server, b.server), cmp.Compare(a.at, b.at)) })
	var held int64
	for _, change := range l.changes {
		held += change.by
		most = max(most, held)
	}
	return most
}
