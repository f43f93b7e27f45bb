package proxy

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func save(t *testing.T, path, text string) {
	if err := os.WriteFile(path+".new", []byte(text), 0o600); err != nil || os.Rename(path+".new", path) != nil {
		t.Fatal("cannot save", path, err)
	}
}

func TestRoutesGoByWhatTheClientAskedAndSurviveABadReload(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "rebound.yaml")
	const rest = "default: RETRY(2)\n"
	save(t, file, rest+"orders: {match: [/orders/, shop.example/], pipeline: 'CB(force:open)'}")
	r := start(t, Config{File: file, Profile: "default"}, serve(t, answering(200))+"/base")
	r.get("/").expect(t, 200)
	r.get("/orders/7").expect(t, 503)
	r.dial("GET / HTTP/1.1\r\nHost: shop.example\r\n\r\n").answer().expect(t, 503)
	if r.entries(3); strings.Count(r.log.String(), `"route":"orders"`) != 2 {
		t.Error(r.log)
	}
	for text, message := range map[string]string{
		rest + "orders: {match: /orders/, pipeline: RETYR}":            "rebound.yaml:2:",
		rest + "orders: {match: /orders/, pipeline: 'CB(shared:pay)'}": "the proxy shares no state",
		"other: RETRY(2)": "no longer in the file",
	} {
		save(t, file, text)
		r.Refresh()
		r.awaitMessage(message)
		r.get("/orders/7").expect(t, 503)
	}
	save(t, file, rest+"orders: {match: /orders/, pipeline: CB}")
	r.awaitMessage(`"orders" is now CB`)
	r.get("/orders/7").expect(t, 200)
}

func TestADefaultProfileThatAReloadAddsTakesTheUnroutedRequests(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "rebound.yaml")
	const routes = "orders: {match: /orders/, pipeline: CB}\n"
	save(t, file, routes)
	r := start(t, Config{File: file}, serve(t, answering(200)))
	save(t, file, routes+"default: CB(shared:all)")
	r.Refresh()
	r.awaitMessage("the proxy shares no state")
	r.get("/").expect(t, 200)
	save(t, file, routes+"Default: CB(force:open)")
	r.awaitMessage(`"Default" now takes`)
	r.get("/").expect(t, 503)
	r.get("/orders/7").expect(t, 200)
	if said := r.said.String(); len(r.policies.inUse()) != 2 || strings.Count(said, "shares no state") != 1 {
		t.Error(r.policies.inUse(), said)
	}
}

func TestTheAccessLogTellsOfAttemptsAndHoldsNoSecret(t *testing.T) {
	healthy := serve(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok") })
	r := start(t, Config{}, strings.Replace(serve(t, answering(503)), "//", "//user:secret@", 1)+"?key=secret", healthy)
	r.get("/secret?token=secret", "Authorization", "secret", "Cookie", "secret")
	r.entries(1)
	r.do(r.request("secret", "/", nil))
	all := r.entries(2)
	e := all[0]
	_, err := time.Parse(time.RFC3339, e.Time)
	if err != nil || e.Status != 200 || e.Method != "GET" || e.Attempts != 2 || e.Upstream != hostOf(healthy) || e.Route != "default" || e.Bytes != 2 ||
		*e.FirstStatus != 503 || *e.FirstDurationMs <= 0 || e.DurationMs < *e.FirstDurationMs || all[1].Method != "_OTHER" {
		t.Error(r.log)
	}
	if all := r.log.String() + r.said.String() + r.scrape(); strings.Contains(all, "secret") {
		t.Error(all)
	}
	paths := start(t, Config{LogPaths: true}, healthy)
	paths.get("/a%0A%22b?token=secret")
	if paths.entries(1)[0].Path != "/a%0A%22b" {
		t.Error(paths.log)
	}
}

func TestTheAccessLogNamesAHedgesWinner(t *testing.T) {
	fast := serve(t, answering(200))
	r := start(t, Config{Line: "HEDGE(10ms)"}, serve(t, stalling), fast)
	r.get("/").expect(t, 200)
	if e := r.entries(1)[0]; e.Attempts != 2 || e.Upstream != hostOf(fast) {
		t.Error(r.log)
	}
}

func TestAnUpstreamIsTakenOutOfUseFromTheAdminAddress(t *testing.T) {
	first, second := serve(t, echoHeader), serve(t, echoHeader)
	r := start(t, Config{Line: "CB", Token: "dummy"}, first, second)
	r.get("/").expect(t, 200, "Got-Host", hostOf(first))
	force := func(token string) answer {
		req := must(http.NewRequest(http.MethodPost, r.adminURL, strings.NewReader(`{"to":"open","name":"default","key":"`+hostOf(first)+`"}`)))
		req.Header.Set("Authorization", "Bearer "+token)
		return r.do(req)
	}
	force("wrong").expect(t, 401)
	force("dummy").expect(t, 200)
	r.get("/").expect(t, 200, "Got-Host", hostOf(second))
	r.get("/metrics").expect(t, 200, "Got-Host", hostOf(second)) // the proxy's own address has no path of its own
}

func TestAClientThatLeavesIsNoFailureOfTheUpstream(t *testing.T) {
	arrived := make(chan struct{})
	r := start(t, Config{}, serve(t, func(w http.ResponseWriter, req *http.Request) {
		close(arrived)
		stalling(w, req)
	}))
	w := r.dial("GET / HTTP/1.1\r\nHost: x\r\n\r\n")
	<-arrived
	_ = w.Close()
	if e := r.entries(1)[0]; e.Status != 499 || e.Error != "client_left" || r.said.String() != "" {
		t.Error(r.log, r.said)
	}
}

func TestALogThatIsStuckHoldsUpNoRequest(t *testing.T) {
	reader, writer := io.Pipe()
	r := start(t, Config{AccessLog: func() (io.WriteCloser, error) { return writer, nil }}, serve(t, answering(200)))
	defer reader.Close() //nolint:errcheck // a pipe's cannot fail
	for r.accessLog.entries.add(&entry{}) {
	}
	eventually(t, "a message", func() bool {
		r.get("/").expect(t, 200)
		return strings.Contains(r.said.String(), "loses lines")
	})
}

func (r *running) scrape() string {
	return r.do(must(http.NewRequest(http.MethodGet, r.adminURL+"/metrics", nil))).body
}

func TestMetricsKeepShadowsAndInjectionsApart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rebound.yaml")
	save(t, file, `
'sha"dow': {match: /shadow, pipeline: 'LIMIT(1/h, maxWait:0, shadow:true)'}
fault: {match: /fault, pipeline: 'FAULT(100%, status:503)'}
open: {match: /open, pipeline: 'CB(force:open)'}`)
	first, second := serve(t, answering(503)), serve(t, answering(200))
	r := start(t, Config{File: file, Guard: "BULKHEAD(5)"}, first, second)
	paths := []string{"/", "/shadow", "/shadow", "/fault", "/open"}
	for _, path := range paths {
		r.get(path)
	}
	r.entries(len(paths))
	text := r.scrape()
	for line := range strings.Lines(strings.NewReplacer("FIRST", hostOf(first), "SECOND", hostOf(second)).Replace(`# TYPE rebound_calls_total counter
rebound_calls_total{rebound_policy="default",upstream="SECOND"} 1
rebound_attempts_total{rebound_policy="default",upstream="FIRST",error_type="503"} 1
rebound_call_duration_seconds_bucket{rebound_policy="default",upstream="SECOND",le="60"} 1
rebound_refusals_total{rebound_policy="sha\"dow",upstream="FIRST",error_type="rate_limited",rebound_shadow="true"} 1
rebound_faults_total{rebound_policy="fault",upstream="FIRST",rebound_injected="true"} 1
rebound_calls_total{rebound_policy="fault",upstream="FIRST",error_type="503",rebound_injected="true"} 1
rebound_refusals_total{rebound_policy="open",upstream="SECOND",error_type="breaker_open"} 1
rebound_calls_total{rebound_policy="guard"} 1
rebound_breakers{rebound_policy="open",upstream="SECOND",rebound_breaker_state="forced_open"} 1
rebound_breakers{rebound_policy="open",upstream="SECOND",rebound_breaker_state="closed"} 0
rebound_limiter_waiting{rebound_policy="sha\"dow",upstream="FIRST",rebound_step="limit",rebound_shadow="true"} 0
rebound_bulkhead_limit{rebound_policy="guard",rebound_step="bulkhead"} 5
rebound_proxy_requests_in_flight 0
`)) {
		eventually(t, line+"in\n"+text, func() bool { return strings.Contains(r.scrape(), line) })
	}
}
