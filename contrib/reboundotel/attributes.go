package reboundotel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/trace"

	"github.com/rebound-go/rebound"
)

const (
	policyKey   = attribute.Key("rebound.policy")
	stateKey    = attribute.Key("rebound.breaker.state")
	reasonKey   = attribute.Key("rebound.reason")
	errorKey    = attribute.Key("error.type")
	stepKey     = attribute.Key("rebound.step")
	shadowKey   = attribute.Key("rebound.shadow")
	injectedKey = attribute.Key("rebound.injected")
)

var underscores = strings.NewReplacer("-", "_", " ", "_")

// snake spells a name as the semantic conventions do, with underscores between its words.
func snake(name fmt.Stringer) string { return underscores.Replace(name.String()) }

// labels are what an event's measurements are told apart by.
type labels struct {
	policy, errorType string
	reason            rebound.Reason
	injected, shadow  bool
}

func labelsOf(e *rebound.Event) labels {
	l := labels{policy: e.Policy, reason: e.Reason, injected: e.Injected, shadow: e.Shadow}
	if e.Err != nil {
		l.errorType = errorType(e)
	}
	return l
}

// A labelSet is labels in the forms that OpenTelemetry takes.
type labelSet struct {
	attrs  []attribute.KeyValue
	add    []metric.AddOption
	record []metric.RecordOption
}

func (l labels) set() *labelSet {
	attrs := []attribute.KeyValue{policyKey.String(l.policy)}
	if l.errorType != "" {
		attrs = append(attrs, errorKey.String(l.errorType))
	}
	if l.reason != 0 {
		attrs = append(attrs, reasonKey.String(snake(l.reason)))
	}
	if l.injected {
		attrs = append(attrs, injectedKey.Bool(true))
	}
	attrs = slices.Clip(withShadow(l.shadow, attrs...)) // so that a span event's are appended to a copy
	option := metric.WithAttributeSet(attribute.NewSet(attrs...))
	return &labelSet{attrs, []metric.AddOption{option}, []metric.RecordOption{option}}
}

func withShadow(shadow bool, labels ...attribute.KeyValue) []attribute.KeyValue {
	if shadow {
		return append(labels, shadowKey.Bool(true))
	}
	return labels
}

var errorTypes = []struct {
	name string
	err  error
}{
	{"breaker_open", rebound.ErrOpen}, {"rate_limited", rebound.ErrRateLimited}, {"bulkhead_full", rebound.ErrBulkheadFull},
	{"cancelled", context.Canceled}, {"injected", rebound.ErrInjected}, {"timeout", context.DeadlineExceeded}, {"not_ready", rebound.ErrNotReady},
}

// errorType follows the semantic conventions: a status as its number, and _OTHER for the rest.
func errorType(e *rebound.Event) string {
	if e.Status >= 100 && e.Status <= 599 {
		return strconv.Itoa(e.Status)
	}
	for _, t := range errorTypes {
		if errors.Is(e.Err, t.err) {
			return t.name
		}
	}
	return "_OTHER"
}

// addSpanEvent notes on the caller's span whatever is out of the ordinary.
func addSpanEvent(ctx context.Context, e *rebound.Event, attrs []attribute.KeyValue) {
	if e.Kind == rebound.EventCall || e.Kind == rebound.EventAttempt {
		return
	}
	span := trace.SpanFromContext(ctx)
	if !span.IsRecording() {
		return
	}
	if e.Attempt > 0 {
		attrs = append(attrs, attribute.Int("rebound.attempt", e.Attempt))
	}
	if e.Kind == rebound.EventRetry || e.Kind == rebound.EventHedge || e.Delay > 0 {
		attrs = append(attrs, attribute.Float64("rebound.delay", e.Delay.Seconds()))
	}
	if e.Kind == rebound.EventBreakerChange {
		attrs = append(attrs, stateKey.String(snake(e.To)))
	}
	span.AddEvent("rebound."+snake(e.Kind), trace.WithAttributes(attrs...))
}
