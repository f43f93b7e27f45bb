package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	victoria "github.com/VictoriaMetrics/metrics"

	"github.com/rebound-go/rebound"
)

// The names, labels and buckets are those of contrib/reboundotel, as its Prometheus exporter spells them. The label upstream is the proxy's own.
var (
	counterNames = [...]string{
		rebound.EventCall: "rebound_calls_total", rebound.EventAttempt: "rebound_attempts_total", rebound.EventRetry: "rebound_retries_total",
		rebound.EventRefusal: "rebound_refusals_total", rebound.EventHedge: "rebound_hedges_total",
		rebound.EventFault: "rebound_faults_total", rebound.EventWait: "rebound_waits_total",
	}
	durationBuckets = []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}
	errorTypes      = []struct {
		name string
		err  error
	}{
		{"breaker_open", rebound.ErrOpen}, {"rate_limited", rebound.ErrRateLimited}, {"bulkhead_full", rebound.ErrBulkheadFull},
		{"cancelled", context.Canceled}, {"injected", rebound.ErrInjected}, {"timeout", context.DeadlineExceeded},
	}

	underscores = strings.NewReplacer("-", "_", " ", "_")
	labelText   = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
)

// metrics count the policies' events. No label's value is a client's to choose.
type metrics struct {
	set          *victoria.Set
	reloadErrors *victoria.Counter
	addresses    map[string]string // the upstreams' host:port, by their URLs' hosts

	mu     sync.RWMutex
	series map[seriesKey]*series
}

type seriesKey struct {
	policy, upstream, errorType string
	kind                        rebound.EventKind
	reason                      rebound.Reason
	shadow, injected            bool
}

type series struct {
	count    *victoria.Counter
	duration *victoria.PrometheusHistogram // of calls alone
}

func newMetrics(to upstreams) *metrics {
	victoria.ExposeMetadata(true)
	set := victoria.NewSet()
	m := &metrics{set: set, reloadErrors: set.NewCounter("rebound_proxy_reload_errors_total"), addresses: map[string]string{}, series: map[seriesKey]*series{}}
	for _, u := range to {
		m.addresses[u.Host] = u.address
	}
	return m
}

func (m *metrics) observe(_ context.Context, e rebound.Event) {
	if int(e.Kind) >= len(counterNames) || counterNames[e.Kind] == "" {
		return
	}
	key := seriesKey{e.Policy, e.Host, errorType(&e), e.Kind, e.Reason, e.Shadow, e.Injected}
	m.mu.RLock()
	s := m.series[key]
	m.mu.RUnlock()
	if s == nil {
		s = m.add(key)
	}
	s.count.Inc()
	if s.duration != nil {
		s.duration.Update(e.Duration.Seconds())
	}
}

func (m *metrics) add(key seriesKey) *series {
	labels := key.labels(m.addresses[key.upstream])
	s := &series{count: m.set.GetOrCreateCounter(counterNames[key.kind] + labels)}
	if key.kind == rebound.EventCall {
		s.duration = m.set.GetOrCreatePrometheusHistogramExt("rebound_call_duration_seconds"+labels, durationBuckets)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.series[key] = s
	return s
}

func (k seriesKey) labels(upstream string) string {
	return labelsOf("rebound_policy", k.policy, "upstream", upstream, "error_type", k.errorType, "rebound_reason", snake(k.reason),
		"rebound_shadow", trueOrEmpty(k.shadow), "rebound_injected", trueOrEmpty(k.injected))
}

func trueOrEmpty(set bool) string {
	if set {
		return "true"
	}
	return ""
}

// labelsOf takes names and values in turn, and leaves out the empty values.
func labelsOf(pairs ...string) string {
	var labels []string
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			labels = append(labels, pair[0]+`="`+labelText.Replace(pair[1])+`"`)
		}
	}
	return "{" + strings.Join(labels, ",") + "}"
}

func snake(name fmt.Stringer) string { return underscores.Replace(name.String()) }

func errorType(e *rebound.Event) string {
	if e.Err == nil {
		return ""
	}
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

func (p *Proxy) writeMetrics(w io.Writer) {
	p.metrics.set.WritePrometheus(w)
	writeGauges(w, p.policies.inUse())
	victoria.WriteGaugeUint64(w, "rebound_proxy_requests_in_flight", uint64(p.active.Load()))
	if p.accessLog != nil {
		victoria.WriteCounterUint64(w, "rebound_proxy_log_lines_lost_total", p.accessLog.entries.dropped.Load())
	}
	victoria.WriteProcessMetrics(w)
}
