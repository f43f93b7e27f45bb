// Otel makes two calls to a server under each policy line that it is given, with the line as the path, and prints what
// OpenTelemetry's Prometheus exporter then has. It runs in the module contrib/reboundotel.
package main

import (
	"io"
	"net/http/httptest"
	"net/url"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundotel"
	"github.com/rebound-go/rebound/reboundhttp"
)

func main() {
	upstream, lines := os.Args[1], os.Args[2:]
	for _, line := range lines {
		registry := prometheus.NewRegistry()
		reader := must(exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo()))
		telemetry := must(reboundotel.New(metric.NewMeterProvider(metric.WithReader(reader))))
		policy := rebound.MustParse(line, rebound.WithName("default"), telemetry.Option())
		must(telemetry.WatchBreakers(policy))
		must(telemetry.WatchLimits(policy))
		client := reboundhttp.NewClient(policy, reboundhttp.WithEndpoints(reboundhttp.Endpoint{URL: upstream}))
		for range 2 {
			if resp, err := client.Get(upstream + "/" + url.PathEscape(line)); err == nil {
				_ = resp.Body.Close()
			}
		}
		page := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(page, httptest.NewRequest("GET", "/", nil))
		must(io.Copy(os.Stdout, page.Body))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
