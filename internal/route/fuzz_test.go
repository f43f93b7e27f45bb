package route_test

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/route"
)

// Two patterns conflict just when ServeMux says so, and a request gets the pattern that ServeMux would give it.
func FuzzAgainstServeMux(f *testing.F) {
	f.Add("GET a.example/orders/{id}/", "/orders/", "/orders/7/x")
	f.Add("/{a}/b", "/a/{b}", "/a/b")
	f.Add("/a%2Fb/{$}", "HEAD /{rest...}", "/c/../a%2fb/")
	f.Add("/a/", "/", "/a")
	f.Fuzz(func(t *testing.T, first, second, target string) {
		var table route.Table[string]
		var patterns []*route.Pattern
		mux := http.NewServeMux()
		for _, text := range []string{first, second} {
			p, err := route.Parse(text)
			// Only here may a wildcard have any name, and a host a port.
			if err != nil || !accepts(http.NewServeMux(), text) || text != strings.Join(strings.Fields(text), " ") || strings.Contains(text, ":") {
				t.Skip()
			}
			if conflicts := patterns != nil && route.Conflict(p, patterns[0]) != ""; conflicts == accepts(mux, text) {
				t.Fatalf("they conflict: %v, and ServeMux disagrees", conflicts)
			} else if !conflicts {
				patterns = append(patterns, p)
				table.Add(p, text)
			}
		}
		u, err := url.ParseRequestURI(target)
		if err != nil || target[0] != '/' {
			t.Skip()
		}
		if got, want := table.Match("GET", "a.example", u.EscapedPath()), served(mux, "GET", "a.example", target); got != want {
			t.Errorf("it matches %q, and in ServeMux %q", got, want)
		}
	})
}
