package proxy

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAnImpatientClientOpensNoBreaker(t *testing.T) {
	upstream := serve(t, func(_ http.ResponseWriter, req *http.Request) {
		if req.Method == http.MethodGet {
			<-req.Context().Done()
		}
	})
	for _, header := range []string{"Rebound-Timeout", "X-Envoy-Expected-Rq-Timeout-Ms"} {
		r := start(t, Config{Line: "TIMEOUT(1m) > CB(50%, wait:1h)"}, upstream)
		for range 8 {
			r.get("/", header, "10")
		}
		if got := r.post("/"); got.code != http.StatusOK {
			t.Errorf("after calls with %s, another client got %d", header, got.code)
		}
	}
}

func TestAnUpstreamIsForcedUnderRoutesThatHaveNotCalledIt(t *testing.T) {
	named := func(name string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Name", name) })
	}
	a, b, file := named("a"), named("b"), filepath.Join(t.TempDir(), "routes.yaml")
	if err := os.WriteFile(file, []byte("reads: {match: GET /, pipeline: CB}\npay: {match: POST /, pipeline: CB}"), 0o600); err != nil {
		t.Fatal(err)
	}
	r := start(t, Config{File: file, Token: "dummy"}, a, b)
	r.get("/")
	for _, c := range [][2]string{{"open", "b"}, {"reset", "a"}} {
		order := must(http.NewRequestWithContext(t.Context(), http.MethodPost, r.adminURL, strings.NewReader(`{"to": "`+c[0]+`", "name": "`+hostOf(a)+`"}`)))
		order.Header.Set("Authorization", "Bearer dummy")
		if got := r.do(order); got.code != http.StatusOK || r.post("/").header.Get("Name") != c[1] || r.get("/").header.Get("Name") != c[1] {
			t.Errorf("%s: %v", c[0], got)
		}
	}
}

func TestAnUpstreamsOwnQueryIsNotEchoedToClients(t *testing.T) {
	upstream := serve(t, func(w http.ResponseWriter, req *http.Request) {
		http.Redirect(w, req, "/dir/?"+req.URL.RawQuery, http.StatusMovedPermanently)
	})
	if got := start(t, Config{}, upstream+"?key=dummy").get("/dir?page=2").header.Get("Location"); got != "/dir/?page=2" {
		t.Error(got)
	}
}

func TestTheGuardsFaultIsLoggedAsInjected(t *testing.T) {
	r := start(t, Config{Guard: "FAULT(100%)"}, serve(t, http.NotFound))
	if r.get("/"); !r.entries(1)[0].Injected {
		t.Error(r.log)
	}
}
