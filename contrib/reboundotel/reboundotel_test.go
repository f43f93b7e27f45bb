package reboundotel_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundotel"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func spell(name string, labels ...attribute.KeyValue) string {
	set := attribute.NewSet(labels...)
	for _, label := range set.ToSlice() {
		if label.Value.AsInterface() == true {
			name += " " + strings.TrimPrefix(string(label.Key), "rebound.")
		} else {
			name += fmt.Sprint(" ", label.Value.AsInterface())
		}
	}
	return strings.TrimPrefix(name, "rebound.")
}

// observed returns a policy, and the way to collect its series. A histogram gives its sum.
func observed(t *testing.T, line string) (*rebound.Policy, func() map[string]float64) {
	reader := metric.NewManualReader()
	telemetry := must(reboundotel.New(metric.NewMeterProvider(metric.WithReader(reader))))
	p := rebound.MustParse(line, rebound.WithName("shop"), telemetry.Option())
	must(telemetry.WatchBreakers(p))
	must(telemetry.WatchLimits(p))
	return p, func() map[string]float64 {
		var all metricdata.ResourceMetrics
		must(0, reader.Collect(t.Context(), &all))
		series := map[string]float64{}
		for _, m := range all.ScopeMetrics[0].Metrics {
			var points []metricdata.DataPoint[int64]
			switch data := m.Data.(type) {
			case metricdata.Sum[int64]:
				points = data.DataPoints
			case metricdata.Gauge[int64]:
				points = data.DataPoints
			case metricdata.Gauge[float64]:
				for _, point := range data.DataPoints {
					series[spell(m.Name, point.Attributes.ToSlice()...)] = point.Value
				}
			case metricdata.Histogram[float64]:
				for _, point := range data.DataPoints {
					series[spell(m.Name, point.Attributes.ToSlice()...)] = point.Sum
				}
			}
			for _, point := range points {
				series[spell(m.Name, point.Attributes.ToSlice()...)] = float64(point.Value)
			}
		}
		maps.DeleteFunc(series, func(_ string, n float64) bool { return n == 0 })
		return series
	}
}

func fail(context.Context) error { return errors.New("secret") }

func TestMetricsAndSpanEventsTellWhatHappened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, collect := observed(t, "RETRY(2) > CB(minCalls:3)")
		spans := tracetest.NewSpanRecorder()
		ctx, span := trace.NewTracerProvider(trace.WithSpanProcessor(spans)).Tracer("").Start(t.Context(), "order")
		_, _, _ = p.Run(ctx, func(context.Context) error { return nil }), p.Run(ctx, fail), p.Run(ctx, fail)
		span.End()

		want := map[string]float64{
			"calls shop": 1, "calls _OTHER shop attempts": 1, "calls breaker_open shop": 1, "call.duration _OTHER shop attempts": 1,
			"attempts shop": 1, "attempts _OTHER shop": 2, "retries _OTHER shop": 1, "refusals breaker_open shop": 1, "breakers open shop": 1,
		}
		if got := collect(); !maps.Equal(got, want) {
			t.Errorf("%#v", got)
		}
		var events []string
		for _, e := range spans.Ended()[0].Events() {
			events = append(events, spell(e.Name, e.Attributes...))
		}
		if got := strings.Join(events, "; "); got != "retry _OTHER 1 1 shop; breaker_change open shop; give_up _OTHER 2 shop attempts; refusal breaker_open 1 shop" {
			t.Error(got)
		}
	})
}

func TestKeysAndErrorsAddNoSeries(t *testing.T) {
	p, collect := observed(t, "CB")
	for i := range 1000 {
		_ = p.For(fmt.Sprint("secret", i)).Run(t.Context(), func(context.Context) error { return fmt.Errorf("secret %d", i) })
	}
	if got := collect(); len(got) > 4 || got["calls _OTHER shop"] != 1000 || strings.Contains(fmt.Sprint(got), "secret") {
		t.Error(got)
	}
}

func TestAStatusIsTheErrorType(t *testing.T) {
	p, collect := observed(t, "RETRY(waitDuration:0)")
	server := reboundtest.NewServer(reboundtest.Statuses(503, 200)...)
	defer server.Close()
	_ = must(reboundhttp.NewClient(p).Get(server.URL)).Body.Close()
	if got := collect(); got["retries 503 shop"] != 1 || got["calls shop"] != 1 {
		t.Error(got)
	}
}

// The pattern is the rule that "Naming", in the semantic conventions, gives for their own tooling.
func TestNamesAndValuesAreInSnakeCase(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, collect := observed(t, "RETRY(2, maxWait:1s) > CB(minCalls:1, wait:1m)")
		spans := tracetest.NewSpanRecorder()
		ctx, span := trace.NewTracerProvider(trace.WithSpanProcessor(spans)).Tracer("").Start(t.Context(), "order")
		_ = p.Run(ctx, func(context.Context) error { return rebound.RetryAfter(context.DeadlineExceeded, time.Hour) })
		_ = p.Run(ctx, func(context.Context) error { return context.DeadlineExceeded })
		time.Sleep(time.Minute)
		var words []string
		_ = p.Run(ctx, func(context.Context) error {
			for series := range collect() {
				words = append(words, strings.Fields(series)...)
			}
			return nil
		})
		span.End()
		for _, e := range spans.Ended()[0].Events() {
			words = append(words, e.Name)
			for _, label := range e.Attributes {
				words = append(words, string(label.Key))
				if label.Value.Type() == attribute.STRING {
					words = append(words, label.Value.AsString())
				}
			}
		}
		for _, word := range words {
			if !regexp.MustCompile(`^[a-z][a-z0-9]*([._][a-z0-9]+)*$`).MatchString(word) {
				t.Errorf("%q", word)
			}
		}
		for _, want := range []string{"rebound.give_up", "rebound.breaker_change", "half_open", "wait_too_long"} {
			if !slices.Contains(words, want) {
				t.Errorf("no %s in %q", want, words)
			}
		}
	})
}

func TestShadowsAndInjectionsHaveSeriesOfTheirOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, collect := observed(t, "CB(minCalls:1, shadow:true) > LIMIT(1/s, shadow:true) > FAULT(100%)")
		_, _ = p.Run(t.Context(), fail), p.Run(t.Context(), fail)
		want := map[string]float64{
			"calls injected injected shop": 2, "attempts injected injected shop": 2, "faults injected shop": 2,
			"refusals breaker_open shop shadow": 1, "waits shop shadow": 1, "breakers open shop shadow": 1, "limiter.rate shop shadow limit": 1,
		}
		if got := collect(); !maps.Equal(got, want) {
			t.Errorf("%#v", got)
		}
	})
	p, collect := observed(t, "FAULT(100%, status:503)")
	server := reboundtest.NewServer(reboundtest.Statuses(200)...)
	defer server.Close()
	_ = must(reboundhttp.NewClient(p).Get(server.URL)).Body.Close()
	if got := collect(); got["calls 503 injected shop"] != 1 {
		t.Error(got)
	}
}

func TestLimitsAreGaugedForEachStepOverAllKeys(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, collect := observed(t, "RETRY(2, waitDuration:0, budget:10%) > BULKHEAD(2, queue:9) > LIMIT(50/s) > LIMIT(600/min)")
		if got := collect(); got["bulkhead.limit shop bulkhead"] != 2 || got["budget.left shop retry"] != 20 {
			t.Error(got)
		}
		_ = p.For("a").Run(t.Context(), fail)
		var calls sync.WaitGroup
		defer calls.Wait()
		for _, key := range []string{"a", "b", "b", "b"} {
			calls.Go(func() {
				_ = p.For(key).Run(t.Context(), func(context.Context) error { time.Sleep(time.Second); return nil })
			})
		}
		synctest.Wait()
		got := collect()
		for series, want := range map[string]float64{
			"bulkhead.limit shop bulkhead": 4, "bulkhead.running shop bulkhead": 3, "bulkhead.waiting shop bulkhead": 1,
			"limiter.rate shop limit": 100, "limiter.rate shop limit_2": 20, "budget.left shop retry": 19,
		} {
			if got[series] != want {
				t.Errorf("%s is %v, want %v", series, got[series], want)
			}
		}
	})
}

func TestPoliciesThatComeAndGoLeaveABoundedAmountBehind(t *testing.T) {
	telemetry := must(reboundotel.New(noop.NewMeterProvider()))
	heapAfter := func(from, to int) int64 {
		for tenant := from; tenant < to; tenant++ {
			p := rebound.MustParse("RETRY", rebound.WithName(fmt.Sprint("tenant-", tenant)), telemetry.Option())
			must(0, p.Run(t.Context(), func(context.Context) error { return nil }))
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(0, 0)
	if grown := heapAfter(0, 30_000) - before; grown > 4<<20 {
		t.Errorf("30,000 names kept %d bytes", grown)
	}
	runtime.KeepAlive(telemetry)
}
