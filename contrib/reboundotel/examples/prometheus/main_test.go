package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus/promhttp"
)

func TestAScrapeHasTheMetrics(t *testing.T) {
	p, err := instrumented()
	if err != nil {
		t.Fatal(err)
	}
	_ = p.Run(t.Context(), func(context.Context) error { return context.DeadlineExceeded })
	scrape := httptest.NewRecorder()
	promhttp.Handler().ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	for _, want := range []string{
		`rebound_retries_total\{error_type="timeout",.*rebound_policy="orders"\} 2`,
		`rebound_call_duration_seconds_count\{.*rebound_reason="attempts"\} 1`,
		`rebound_breakers\{.*rebound_breaker_state="closed".*\} 1`,
	} {
		if !regexp.MustCompile(want).Match(scrape.Body.Bytes()) {
			t.Errorf("no %s in:\n%s", want, scrape.Body)
		}
	}
}
