package bench

import (
	"context"
	"io"
	"log/slog"
	"testing"

	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundotel"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundslog"
)

const retryAndBreaker = "RETRY(3, waitDuration:0) > CB(90%)"

// failsafe-go has no logging or metrics of its own, so its listeners are given what a user would write.
func observerRows() []Row {
	return []Row{
		{Name: "RETRY > CB, with an observer", Targets: []Target{{"failsafe", 4}}, Contenders: []Contender{{"rebound", reboundObserved}, {"failsafe", failsafeObserved}}},
		{Name: "RETRY > CB, counted by the admin", Targets: []Target{{"failsafe", 1}}, Contenders: []Contender{
			{"rebound", underRebound(retryAndBreaker, 1, reboundadmin.New().Option())}, {"failsafe", failsafeObserved},
		}},
		{Name: "RETRY with slog, nothing to log", Targets: []Target{{"failsafe", 1}}, Contenders: logged(1)},
		{Name: "RETRY with slog, two retries logged", Targets: []Target{{"failsafe", 1}}, Contenders: logged(3)},
		{Name: "RETRY > CB with OpenTelemetry", Targets: []Target{{"failsafe", 1}}, Contenders: []Contender{{"rebound", reboundMetered}, {"failsafe", failsafeMetered}}},
	}
}

func reboundObserved(b *testing.B) {
	events := 0
	underRebound(retryAndBreaker, 1, rebound.WithObserver(func(context.Context, rebound.Event) { events++ }))(b)
	expect(b, events, 2)
}

func failsafeObserved(b *testing.B) {
	events := 0
	listened(b, func(failsafe.ExecutionEvent[any]) { events++ }, func(failsafe.ExecutionDoneEvent[any]) { events++ })
	expect(b, events, 2)
}

// listened runs failsafe-go with a listener for each attempt and one for each call.
func listened(b *testing.B, attempt func(failsafe.ExecutionEvent[any]), call func(failsafe.ExecutionDoneEvent[any])) {
	retry := retrypolicy.NewBuilder[any]().WithMaxAttempts(3).OnSuccess(attempt).Build()
	executor, calls := failsafe.With(retry, failsafeBreaker()).OnDone(call), 0
	b.ResetTimer()
	for range b.N {
		_ = executor.Run(func() error { return flaky(&calls, 1) })
	}
	expect(b, calls, 1)
}

func logged(attempts int) []Contender {
	logger := slog.New(slog.NewJSONHandler(io.Discard, nil)) //nolint:sloglint // the lines are to be written, and then lost
	retry := retrypolicy.NewBuilder[any]().WithMaxAttempts(3).OnRetryScheduled(func(e failsafe.ExecutionScheduledEvent[any]) {
		logger.LogAttrs(e.Context(), slog.LevelWarn, "retrying", slog.String("policy", "orders"), slog.Int("attempt", e.Attempts()),
			slog.String("error", e.LastError().Error()), slog.Duration("wait", e.Delay))
	}).Build()
	return []Contender{
		{"rebound", underRebound("RETRY(3, waitDuration:0)", attempts, rebound.WithName("orders"), reboundslog.Option(logger))},
		{"failsafe", func(b *testing.B) { underFailsafe(b, attempts, retry) }},
	}
}

func meterProvider() metric.MeterProvider {
	return sdk.NewMeterProvider(sdk.WithReader(sdk.NewManualReader()))
}

func reboundMetered(b *testing.B) {
	telemetry, err := reboundotel.New(meterProvider())
	if err != nil {
		b.Fatal(err)
	}
	underRebound(retryAndBreaker, 1, rebound.WithName("orders"), telemetry.Option())(b)
}

// failsafeMetered records what reboundotel does of a success: the attempt, the call, and how long it took.
func failsafeMetered(b *testing.B) {
	meter := meterProvider().Meter("bench")
	attempts, _ := meter.Int64Counter("attempts")
	calls, _ := meter.Int64Counter("calls")
	duration, _ := meter.Float64Histogram("duration")
	labels := metric.WithAttributeSet(attribute.NewSet(attribute.String("policy", "orders")))
	add, record := []metric.AddOption{labels}, []metric.RecordOption{labels}
	listened(b, func(e failsafe.ExecutionEvent[any]) { attempts.Add(e.Context(), 1, add...) }, func(e failsafe.ExecutionDoneEvent[any]) {
		calls.Add(e.Context(), 1, add...)
		duration.Record(e.Context(), e.ElapsedTime().Seconds(), record...)
	})
}
