//go:debug asynctimerchan=0

// Package user tests generated Go. budgets_test.go copies this file beside it.
package user

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"user/forever"
)

// A service takes 2 ms to answer, and gives 503 until its outage ends.
type service struct {
	downUntil time.Time
	attempts  atomic.Int32
}

func (s *service) RoundTrip(*http.Request) (*http.Response, error) {
	s.attempts.Add(1)
	status, body := 200, "up"
	if time.Now().Before(s.downUntil) {
		status, body = 503, "down"
	}
	time.Sleep(2 * time.Millisecond)
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// lose makes calls, a gap apart or else in turn, and counts those that fail.
func lose(t *testing.T, transport http.RoundTripper, calls int, gap time.Duration) int32 {
	var lost atomic.Int32
	var running sync.WaitGroup
	for range calls {
		running.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
			defer cancel()
			req, _ := http.NewRequestWithContext(ctx, "GET", "http://127.0.0.1/", nil)
			resp, err := transport.RoundTrip(req)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); string(body) == "down" {
				lost.Add(1)
			} else if string(body) != "up" || err != nil {
				t.Errorf("the body is %q, %v", body, err)
			}
		})
		if time.Sleep(gap); gap == 0 {
			running.Wait()
		}
	}
	running.Wait()
	return lost.Load()
}

func TestTheBudget(t *testing.T) {
	OnRetry = func(int, int, time.Duration) {}
	forever.OnRetry = OnRetry
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			name           string
			forever        bool
			outage, gap    time.Duration
			calls          int
			lost, attempts int32 // at most
		}{
			{"a blip", false, 50 * time.Millisecond, 250 * time.Microsecond, 200, 20, 500},
			{"a batch in an outage", false, 10 * time.Second, 0, 1000, 30, 1100},
			{"a dead service", false, time.Hour, 10 * time.Millisecond, 1000, 1000, 1050},
			{"a blip, for ever", true, 50 * time.Millisecond, 250 * time.Microsecond, 200, 0, 500},
			{"a dead service, for ever", true, time.Hour, 10 * time.Millisecond, 200, 200, 250},
		} {
			time.Sleep(time.Hour) // the budget refills
			s := &service{downUntil: time.Now().Add(c.outage)}
			var transport http.RoundTripper = RetryTransport{s}
			if c.forever {
				transport = forever.RetryTransport{Base: s}
			}
			lost := lose(t, transport, c.calls, c.gap)
			t.Logf("%s: %d of %d lost, in %d attempts", c.name, lost, c.calls, s.attempts.Load())
			if lost > c.lost || s.attempts.Load() > c.attempts {
				t.Errorf("want at most %d lost, and %d attempts", c.lost, c.attempts)
			}
		}
	})
}

func TestADeadHostLeavesAnotherItsRetries(t *testing.T) {
	OnRetry = func(int, int, time.Duration) {}
	synctest.Test(t, func(t *testing.T) {
		dead, restarting := &service{downUntil: time.Now().Add(time.Hour)}, &service{}
		for range 100 {
			(&http.Client{Transport: RetryTransport{dead}}).Get("http://127.0.0.2/")
		}
		restarting.downUntil = time.Now().Add(time.Hour)
		(&http.Client{Transport: RetryTransport{restarting}}).Get("http://127.0.0.3/")
		if got := restarting.attempts.Load(); got != retryMaxAttempts || dead.attempts.Load() > 200 {
			t.Errorf("%d attempts, after %d at the dead host", got, dead.attempts.Load())
		}
	})
}
