package reboundotel_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundotel"
)

// A policy's calls, attempts and retries become metrics. A real program has an exporter in place of the manual reader.
func ExampleTelemetry_Option() {
	reader := metric.NewManualReader()
	telemetry, err := reboundotel.New(metric.NewMeterProvider(metric.WithReader(reader)))
	if err != nil {
		log.Fatal(err)
	}
	p := rebound.MustParse("RETRY(3, waitDuration:1ms)", rebound.WithName("orders"), telemetry.Option())

	_ = p.Run(context.Background(), func(context.Context) error { return errors.New("down") })

	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		log.Fatal(err)
	}
	for _, m := range data.ScopeMetrics[0].Metrics {
		if counter, ok := m.Data.(metricdata.Sum[int64]); ok {
			fmt.Println(m.Name, counter.DataPoints[0].Value)
		}
	}
	// Unordered output:
	// rebound.calls 1
	// rebound.attempts 3
	// rebound.retries 2
}

// The state of a policy's breakers is read whenever the metrics are collected.
func ExampleTelemetry_WatchBreakers() {
	reader := metric.NewManualReader()
	telemetry, err := reboundotel.New(metric.NewMeterProvider(metric.WithReader(reader)))
	if err != nil {
		log.Fatal(err)
	}
	p := rebound.MustParse("CB(50%)", rebound.WithName("orders"))
	if _, err := telemetry.WatchBreakers(p); err != nil {
		log.Fatal(err)
	}

	p.ForceOpen()

	var data metricdata.ResourceMetrics
	if err := reader.Collect(context.Background(), &data); err != nil {
		log.Fatal(err)
	}
	for _, point := range data.ScopeMetrics[0].Metrics[0].Data.(metricdata.Gauge[int64]).DataPoints {
		if state, _ := point.Attributes.Value("rebound.breaker.state"); point.Value > 0 {
			fmt.Println(state.AsString(), point.Value)
		}
	}
	// Output: forced_open 1
}
