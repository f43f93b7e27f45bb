package config_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/config"
)

const routed = `
reads:
  match: GET /
  maxAttempts: 4
  circuitBreaker: 50%
orders:
  match:
    - GET /orders/{id}
    - POST /shop.Orders/
  pipeline: RETRY(2)
billing:
  match: [billing.internal/]
  timeout: 1s
unrouted: RETRY(9)
`

func nameFor(routes rebound.Routes, method, host, path string) string {
	if p := routes.Match(method, host, path); p != nil {
		return p.Name()
	}
	return ""
}

func TestTheMostSpecificPatternWins(t *testing.T) {
	routes := must(must(config.LoadBytes([]byte(routed))).Routes())
	for request, want := range map[string]string{
		"GET a /orders/7": "orders", "HEAD a /orders/7/items": "reads", "POST a /shop.Orders/Get": "orders",
		"GET billing.internal:8443 /orders/7": "billing", "DELETE a /orders/7": "",
	} {
		if part := strings.Fields(request); nameFor(routes, part[0], part[1], part[2]) != want {
			t.Errorf("%s is not for %q", request, want)
		}
	}
}

func TestRoutesFollowAReloadAndKeepTheirState(t *testing.T) {
	path := tempFile(t, routed)
	profiles, calls := must(config.Load(path)), 0
	routes := must(profiles.Routes(rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventCall {
			calls++
		}
	})))
	before := routes.Match("GET", "a", "/")
	before.ForceOpen()

	write(t, path, "reads: {match: GET /v2/, circuitBreaker: 60%}\nfresh: {match: /, timeout: 1s}")
	check(t, profiles.Reload())
	after := routes.Match("GET", "a", "/v2/x")
	if after != before || after.String() != "CB(60%)" || must(profiles.Policy("reads")).BreakerState() != breaker.ForcedOpen {
		t.Errorf("it is now %v, and %v", after, after.BreakerState())
	}
	if attempts(t.Context(), routes.Match("GET", "billing.internal", "/orders/7")); calls != 1 || nameFor(routes, "GET", "a", "/") != "fresh" {
		t.Errorf("the new profile was not used, or had no observer")
	}
}

func TestAReloadThatRoutesCannotFollowChangesNothing(t *testing.T) {
	const good = "api: {match: /, timeout: 1s}\n"
	for added, want := range map[string]string{
		"more: {match: /a, maxAttempts: 2}":                "yaml:2:19: RETRY cannot guard a server",
		"more: {match: /a, limit: {rate: 1/s, shared: x}}": "yaml:2:19: LIMIT's shared:x needs a store",
		"more: {match: '/{rest...}', timeout: 1s}":         `yaml:2:15: the pattern "/{rest...}" of "more" conflicts with "/" of "api", on line 1: they match the same`,
		"more: {match: [GET /, /a], timeout: 1s}":          "neither is more specific",
		"more: {match: /a/*, timeout: 1s}":                 `yaml:2:15: the pattern "/a/*" has a *`,
		"more: {match: [/a/{id}], timeout: 1s}":            "put quotes around a pattern",
		"more: {match: {GET: /a}, timeout: 1s}":            "must list patterns",
		"more: {match: /a}":                                "has no step",
		"match: [/a]":                                      "indent it",
	} {
		path := tempFile(t, good)
		profiles := must(config.Load(path))
		routes := must(profiles.Routes())
		check(t, routes.Serve())
		write(t, path, strings.Replace(good, "1s", "2s", 1)+added)
		if err := profiles.Reload(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", added, err)
		}
		if p := routes.Match("GET", "a", "/a"); p.String() != "TIMEOUT(1s)" {
			t.Errorf("%s: /a has %v", added, p)
		}
	}
}

func TestRoutesThatRetryCannotServeButStillSuitAClient(t *testing.T) {
	profiles := must(config.LoadBytes([]byte("a: {match: /a, timeout: 1s}\nb: {match: /b, maxAttempts: 2}")))
	routes := must(profiles.Routes())
	if err := routes.Serve(); err == nil || !strings.HasPrefix(err.Error(), "profiles:2:16: RETRY") {
		t.Error(err)
	}
	check(t, routes.Match("GET", "h", "/a").Update("RETRY(2)"))
}

func TestAProfileMayBeNamedMatchOrDropAMergedOne(t *testing.T) {
	profiles := must(config.LoadBytes([]byte("match: RETRY(2)\na: &a {match: /, timeout: 1s}\nb: {<<: *a, match: none}")))
	if got := fmt.Sprint(profiles.Names(), nameFor(must(profiles.Routes()), "GET", "h", "/")); got != "[match a b]a" {
		t.Error(got)
	}
}

func TestTooManyPatternsAreRefused(t *testing.T) {
	var text strings.Builder
	text.WriteString("a:\n  timeout: 1s\n  match:\n")
	for i := range 5001 {
		fmt.Fprintf(&text, "  - /r%d/\n", i)
	}
	if _, err := config.LoadBytes([]byte(text.String())); err == nil || !strings.Contains(err.Error(), "5004:5: a file may have at most 5000") {
		t.Error(err)
	}
}
