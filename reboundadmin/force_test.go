package reboundadmin_test

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
)

func TestNothingChangesWithoutTheTokenByGETOrFromAnotherOrigin(t *testing.T) {
	const order, bearer = `{"to":"open","name":"p"}`, "Authorization: Bearer " + token
	a := newAdmin(t)
	p := a.policy("p", "CB")
	for _, c := range []struct {
		method, body string
		headers      []string
		status       int
	}{
		{"POST", order, nil, 401},
		{"POST", order, []string{"Authorization: Bearer "}, 401},
		{"POST", order, []string{bearer + "x"}, 401},
		{"POST", order, []string{bearer[:len(bearer)-1]}, 401},
		{"POST", order, []string{"Authorization: Basic " + token}, 401},
		{"POST", order, []string{"Cookie: token=" + token}, 401},
		{"POST", order, []string{bearer, "Origin: http://other.test"}, 403},
		{"POST", order, []string{bearer, "Sec-Fetch-Site: same-site"}, 403},
		{"GET", order, []string{bearer}, 200},
		{"PUT", order, []string{bearer}, 405},
		{"OPTIONS", order, []string{bearer, "Origin: http://other.test"}, 405},
		{"POST", `{"to":"open","name":"p","host":"a.test"}`, []string{bearer}, 400},
		{"POST", `{"to":"ajar","name":"p"}`, []string{bearer}, 400},
		{"POST", `{"to":"open"}`, []string{bearer}, 404},
		{"POST", strings.Repeat(" ", 5000) + order, []string{bearer}, 400},
	} {
		w := a.serve(c.method, "/?to=open&name=p&token="+token, c.body, c.headers...)
		if w.Code != c.status || p.BreakerState() != breaker.Closed || w.Header().Get("Access-Control-Allow-Origin") != "" {
			t.Fatalf("%s %q: %d %.200s", c.method, c.headers, w.Code, w.Body)
		}
	}
	for _, opts := range [][]reboundadmin.Option{nil, {reboundadmin.WithToken(" \n")}} {
		readOnly := admin{reboundadmin.New(opts...), t}
		readOnly.Add(p)
		expectIn(t, readOnly.serve("POST", "/", order, "Authorization: Bearer ").Body, "read-only")
		expect(t, readOnly.report().CanForce, false)
	}
	expect(t, p.BreakerState(), breaker.Closed)
	expect(t, a.serve("POST", "/", order, bearer, "Origin: http://example.com").Code, 200)
	expect(t, p.BreakerState(), breaker.ForcedOpen)
}

func TestAHostMatchesWithOrWithoutItsPort(t *testing.T) {
	urls := []string{"https://a.test", "http://a.test:8080", "http://[::1]:81", "https://aa.test"}
	for asked, want := range map[string]string{
		"a.test": "xx..", "A.Test:443": "x...", "a.test:8080": ".x..", "https://aa.test/": "...x",
		"::1": "..x.", "[::1]": "..x.", "[::1]:81": "..x.", "a.test:1": "....", "test": "....", ":443": "....",
	} {
		a := newAdmin(t)
		get := getter(a.policy("p", "CB"))
		refused := func() (marks string) {
			for _, url := range urls {
				marks += map[bool]string{true: "x", false: "."}[errors.Is(get(url), rebound.ErrOpen)]
			}
			return marks
		}
		refused()
		if answer := a.force("open", "P", asked); refused() != want || strings.HasPrefix(answer, "200") != (want != "....") {
			t.Errorf("%s: %s, %s", asked, refused(), answer)
		}
		a.force("reset", asked, "")
		expect(t, refused(), "....")
	}
}

func TestForcingAReplicaSendsItsCallsToAnother(t *testing.T) {
	a := newAdmin(t)
	get := getter(a.policy("p", "CB"), reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: "http://a.test"}, reboundhttp.Endpoint{URL: "http://b.test", Replica: true}))
	expect(t, get("http://a.test"), nil)
	expect(t, a.force("open", "a.test", ""), "200 forced open: p a.test:80")
	expect(t, get("http://a.test"), nil)
	expectIn(t, states(a.report()), "> a.test:80 forced open[forced], > b.test:80 ok")
	expect(t, fmt.Sprint(a.changes()), "[forced open through the admin x1 +0]")
}

func TestAKeyIsForcedByItsHashHoweverLongAndThoughItIsForgotten(t *testing.T) {
	for _, key := range []string{"tenant", strings.Repeat("jwt", 300)} {
		a := newAdmin(t)
		p := a.policy("p", "CB", rebound.WithMaxKeys(2))
		_ = run(p.For(key), 1, succeed)
		hash := a.report().Policies[0].Keys[0].Key
		expect(t, a.force("open", "p", hash), "200 forced open: p "+hash)
		expect(t, errors.Is(run(p.For(key), 1, succeed), rebound.ErrOpen), true)
		for i := range 10 {
			expect(t, run(p.For(fmt.Sprint(key, i)), 1, succeed), nil)
		}
		expect(t, a.force("reset", hash, ""), "200 reset: p "+hash)
		expect(t, run(p.For(key), 1, succeed), nil)
	}
}

func TestAnOrderThatCannotActSaysWhy(t *testing.T) {
	a := newAdmin(t)
	expect(t, a.force("open", "p", ""), "404 no policy, host or key has that name; there are no policies")
	_ = getter(a.policy("pay", "CB"))("https://a.test")
	_ = getter(a.policy("plain", "TIMEOUT(1m)"))("https://a.test", "https://b.test")
	trial := a.policy("trial", "CB(shadow:true)")
	a.policy("switched", "CB(force:open)")
	for _, c := range [][4]string{
		{"open", "pey", "", "404 no policy, host or key has that name; there are: pay (a.test:443), plain (a.test:443, b.test:443), trial, switched"},
		{"open", "pey", "a.test", "404 no policy has that name; there are: pay, plain, trial, switched"},
		{"open", "pay", "b.test", "404 no host or key has that name; there are: pay (a.test:443)"},
		{"open", "plain", "", "409 nothing was changed: plain has no CB"},
		{"open", "b.test", "", "409 nothing was changed: plain has no CB"},
		{"open", "trial", "", "409 nothing was changed: trial has only a shadowed CB, which refuses nothing"},
		{"open", "a.test", "", "200 forced open: pay a.test:443; plain has no CB"},
		{"reset", "switched", "", "200 reset: switched; switched is still forced open, by the key force in its line"},
	} {
		expect(t, a.force(c[0], c[1], c[2]), c[3])
	}
	expect(t, trial.BreakerState(), breaker.Closed)
}

func TestItWorksUnderAnyPrefix(t *testing.T) {
	a, mux := newAdmin(t), http.NewServeMux()
	mux.Handle("/exact", a)
	mux.Handle("/tree/", a)
	mux.Handle("/stripped/", http.StripPrefix("/stripped", a))
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, path := range []string{"/exact", "/tree", "/tree/", "/stripped/"} {
		for query, want := range map[string]string{"": "<title>Rebound Admin", "?format=json": `"policies":[]`} {
			resp, err := server.Client().Get(server.URL + path + query)
			if err != nil {
				t.Fatal(err)
			}
			expectIn(t, string(must(io.ReadAll(resp.Body))), want)
			resp.Body.Close()
		}
	}
}

func TestThePageMayRunItsOwnScriptAlone(t *testing.T) {
	w := newAdmin(t).serve("GET", "/", "")
	policy := w.Header().Get("Content-Security-Policy")
	for _, tag := range []string{"script", "style"} {
		sum := sha256.Sum256(regexp.MustCompile(`(?s)<` + tag + `[^>]*>(.*?)</` + tag).FindSubmatch(w.Body.Bytes())[1])
		expectIn(t, policy, tag+"-src 'sha256-"+base64.StdEncoding.EncodeToString(sum[:])+"';")
	}
	expectIn(t, policy, "default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'")
}
