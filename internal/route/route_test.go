package route_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/route"
)

func pick(r *rand.Rand, from ...string) string { return from[r.IntN(len(from))] }

func randomPattern(r *rand.Rand) string {
	text := pick(r, "", "", "GET ", "HEAD ", "POST ") + pick(r, "", "", "", "a.example")
	for i := range r.IntN(3) {
		text += "/" + pick(r, "a", "b", "a%2Fb", fmt.Sprintf("{w%d}", i))
	}
	return text + "/" + pick(r, "", "a", "b", "{x}", "{$}", "{x...}")
}

func accepts(mux *http.ServeMux, pattern string) (ok bool) {
	defer func() { ok = recover() == nil }()
	mux.Handle(pattern, http.NotFoundHandler())
	return true
}

// served follows ServeMux's redirects, to the pattern whose handler would run.
func served(mux *http.ServeMux, method, host, path string) string {
	u, _ := url.ParseRequestURI(path)
	_, pattern := mux.Handler(&http.Request{Method: method, Host: host, URL: u})
	return pattern
}

func TestItAgreesWithServeMux(t *testing.T) {
	r, conflicts, matches := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 300 {
		mux := http.NewServeMux()
		var table route.Table[string]
		var patterns []*route.Pattern
		for range 12 {
			p, err := route.Parse(randomPattern(r))
			if err != nil {
				t.Fatal(err)
			}
			clashes := slices.ContainsFunc(patterns, func(other *route.Pattern) bool { return route.Conflict(p, other) != "" })
			if clashes == accepts(mux, p.Text) {
				t.Fatalf("%s conflicts: %v, and ServeMux disagrees", p.Text, clashes)
			}
			if clashes {
				conflicts++
				continue
			}
			patterns = append(patterns, p)
			table.Add(p, p.Text)
		}
		for range 60 {
			method, host, path := pick(r, "GET", "HEAD", "POST", "PUT"), pick(r, "a.example", "a.example:8080", "b.example"), ""
			for range 1 + r.IntN(4) {
				path += "/" + pick(r, "a", "a", "b", "c", "a%2Fb", "%61", "", "..")
			}
			got, want := table.Match(method, host, path), served(mux, method, host, path)
			if got != want {
				t.Fatalf("%s %s%s matches %q, and in ServeMux %q", method, host, path, got, want)
			}
			matches += min(len(got), 1)
		}
	}
	if conflicts < 100 || matches < 5000 {
		t.Errorf("only %d conflicts and %d matches were tried", conflicts, matches)
	}
}

func TestAHostMayHaveAPort(t *testing.T) {
	var table route.Table[string]
	for _, text := range []string{"/", "a.example/", "a.example:81/", "[::1]/"} {
		p, _ := route.Parse(text)
		table.Add(p, text)
	}
	for host, want := range map[string]string{"A.Example:81": "a.example:81/", "a.example:82": "a.example/", "[::1]:1": "[::1]/", "[::1]": "[::1]/", "b:81": "/"} {
		if got := table.Match("GET", host, ""); got != want {
			t.Errorf("%s matches %s", host, got)
		}
	}
	if n := testing.AllocsPerRun(10, func() { table.Match("GET", "a.example:82", "/orders/7") }); n > 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestAPatternThatCouldNotBeMeantSaysWhy(t *testing.T) {
	for text, want := range map[string]string{
		"": "one path", "GET /a, GET /b": "in a list", "get /a": "capitals", "GET,POST /a": "in a list", "https://a.example/": "scheme",
		"a.example": "no path", "/a?b=c": "query", "shop.Orders/Get": "gRPC method starts with /", "*.example/": "wildcard",
		"/a//b": "never match", "/a/*": "{name}", "/a/**": "{name}", "/a{x}": "whole segment", "/{}": "whole segment",
		"/{x...}/a": "before its end", "/{$}/a": "before its end", "/" + strings.Repeat("a", route.MaxLength): "longer",
	} {
		if _, err := route.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: %v", text, err)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add("GET a.example/orders/{id}/", "/orders/7/x")
	f.Fuzz(func(t *testing.T, text, path string) {
		p, err := route.Parse(text)
		if err != nil {
			return
		}
		var table route.Table[bool]
		table.Add(p, true)
		table.Match("GET", "a.example", path)
		if route.Conflict(p, p) == "" {
			t.Errorf("%q does not conflict with itself", text)
		}
	})
}
