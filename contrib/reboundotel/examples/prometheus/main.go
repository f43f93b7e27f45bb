// Prometheus calls a flaky function under a policy, and serves the metrics to scrape.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/sdk/metric"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundotel"
)

func main() {
	p, err := instrumented()
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for range time.Tick(100 * time.Millisecond) {
			_ = p.Run(context.Background(), flaky)
		}
	}()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("http://%s/metrics\n", listener.Addr())
	log.Fatal(http.Serve(listener, promhttp.Handler()))
}

func instrumented() (*rebound.Policy, error) {
	exporter, err := prometheus.New()
	if err != nil {
		return nil, err
	}
	telemetry, err := reboundotel.New(metric.NewMeterProvider(metric.WithReader(exporter)))
	if err != nil {
		return nil, err
	}
	p := rebound.MustParse("RETRY(3, waitDuration:10ms) > CB(50%)", rebound.WithName("orders"), telemetry.Option())
	if _, err = telemetry.WatchBreakers(p); err != nil {
		return nil, err
	}
	_, err = telemetry.WatchLimits(p)
	return p, err
}

func flaky(context.Context) error {
	if rand.IntN(10) < 3 {
		return errors.New("busy")
	}
	return nil
}
