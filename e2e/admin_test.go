package e2e

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
)

const (
	adminToken  = "dummy-token"
	hostileName = `<img src=x onerror="document.title='run'">`
)

// A watchedService calls three servers, and has an admin. A test breaks either by a POST to /set?replica=down or /set?admin=stall.
type watchedService struct {
	replicaDown atomic.Bool
	adminMode   atomic.Value
	mux         http.ServeMux
}

func startWatchedService(t *testing.T) string {
	s := &watchedService{}
	server := func(handler http.HandlerFunc) string {
		started := httptest.NewServer(handler)
		t.Cleanup(started.Close)
		return started.URL
	}
	healthy := func(http.ResponseWriter, *http.Request) {}
	first := server(func(w http.ResponseWriter, _ *http.Request) {
		if s.replicaDown.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	second, third := server(healthy), server(healthy)

	admin := reboundadmin.New(reboundadmin.WithToken(adminToken))
	profiles := must(config.LoadBytes([]byte(`
search: TIMEOUT(30s) > RETRY(2, waitDuration:10ms) > CB(50%, shadow:true) > LIMIT(5/s, shadow:true) > FAULT(5%, delay:1ms)
payments: TIMEOUT(30s) > RETRY(2, waitDuration:10ms, budget:10%) > CB(50%, minCalls:5, window:10, wait:5m) > BULKHEAD(20, queue:50)
reports: RETRY(3)`)))
	admin.AddSource(profiles.InUse)
	admin.AddUnused(profiles.Unused)
	search := reboundhttp.NewClient(must(profiles.Policy("search", admin.Option())))
	payments := reboundhttp.NewClient(must(profiles.Policy("payments", admin.Option())))
	if os.Getenv("ADMIN_SHOTS") == "" {
		hostile := rebound.MustParse("CB(50%)", rebound.WithName(hostileName))
		_ = hostile.For("sk-dummy-secret").Run(t.Context(), func(context.Context) error { return errors.New("sk-dummy-secret") })
		admin.Add(hostile)
	}

	ctx, stop := context.WithTimeout(t.Context(), 6*time.Minute)
	var callers sync.WaitGroup
	for _, call := range []struct {
		client *http.Client
		url    string
	}{{payments, first}, {payments, second}, {search, third}} {
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				if resp, err := call.client.Get(call.url); err == nil {
					_, _ = io.Copy(io.Discard, resp.Body)
					resp.Body.Close()
				}
			}
		})
	}
	t.Cleanup(func() {
		stop()
		callers.Wait()
	})

	s.mux.HandleFunc("POST /set", func(_ http.ResponseWriter, r *http.Request) {
		s.replicaDown.Store(r.FormValue("replica") == "down")
		s.adminMode.Store(r.FormValue("admin"))
	})
	s.mux.Handle("/read-only", reboundadmin.New())
	s.mux.HandleFunc("/debug/rebound", func(w http.ResponseWriter, r *http.Request) {
		switch s.adminMode.Load() {
		case "stall":
			<-r.Context().Done()
		case "gone":
			w.WriteHeader(http.StatusBadGateway)
		default:
			admin.ServeHTTP(w, r)
		}
	})
	return server(s.mux.ServeHTTP)
}

// With ADMIN_SHOTS set to a folder, it takes screenshots of a longer outage instead. docs/admin.png is cut from one.
func TestTheAdminPageInABrowser(t *testing.T) {
	t.Parallel()
	script := "admin/admin.test.mjs"
	if os.Getenv("ADMIN_SHOTS") != "" {
		script = "admin/shots.mjs"
	}
	out := string(workspace{t, "."}.run(nil,
		"env", "CHROMIUM="+chromium(t), "SERVICE="+startWatchedService(t), "TOKEN="+adminToken, "HOSTILE="+hostileName, "node", "--test-reporter=tap", script))
	if !strings.Contains(out, "# fail 0") || strings.Contains(out, "# pass 0") {
		t.Error(out)
	}
}
