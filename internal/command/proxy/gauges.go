package proxy

import (
	"io"
	"strconv"
	"strings"

	victoria "github.com/VictoriaMetrics/metrics"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

// writeGauges writes the state of the policies' steps as it is now.
func writeGauges(w io.Writer, policies []*rebound.Policy) {
	set := victoria.NewSet()
	for _, policy := range policies {
		keys := policy.Snapshot()
		if len(keys) > 1 && keys[1].Host != "" { // the policy's own state stands unused
			keys = keys[1:]
		}
		budgets := map[string]float64{}
		for i := range keys {
			addGauges(set, policy.Name(), &keys[i], budgets)
		}
		for step, left := range budgets {
			set.GetOrCreateGauge("rebound_budget_left"+labelsOf("rebound_policy", policy.Name(), "rebound_step", step), nil).Set(left)
		}
	}
	set.WritePrometheus(w)
}

// addGauges takes in one key's state. A budget is for all the upstreams together, so of each it keeps the emptiest.
func addGauges(set *victoria.Set, policy string, key *rebound.Snapshot, budgets map[string]float64) {
	add := func(name, label, value string, shadow bool, amount float64) {
		labels := labelsOf("rebound_policy", policy, "upstream", key.Host, label, value, "rebound_shadow", trueOrEmpty(shadow))
		set.GetOrCreateGauge(name+labels, nil).Add(amount)
	}
	for _, b := range key.Breakers {
		for state := range breaker.ForcedClosed + 1 {
			add("rebound_breakers", "rebound_breaker_state", snake(state), b.Shadow, 0)
		}
		add("rebound_breakers", "rebound_breaker_state", snake(b.State), b.Shadow, 1)
	}
	names := stepNames{}
	for _, b := range key.Bulkheads {
		step := names.next(b.Step)
		add("rebound_bulkhead_limit", "rebound_step", step, b.Shadow, float64(b.Limit))
		add("rebound_bulkhead_running", "rebound_step", step, b.Shadow, float64(b.Running))
		add("rebound_bulkhead_waiting", "rebound_step", step, b.Shadow, float64(b.Waiting))
	}
	for _, l := range key.Limiters {
		step := names.next(l.Step)
		add("rebound_limiter_rate_per_second", "rebound_step", step, l.Shadow, l.Rate)
		add("rebound_limiter_waiting", "rebound_step", step, l.Shadow, float64(l.Waiting))
	}
	for _, b := range key.Budgets {
		step := names.next(b.Step)
		if least, seen := budgets[step]; !seen || b.Left < least {
			budgets[step] = b.Left
		}
	}
}

// stepNames names steps as limit, limit_2 and so on, which a reload of their settings does not change.
type stepNames map[string]int

func (n stepNames) next(step string) string {
	kind, _, _ := strings.Cut(strings.ToLower(step), "(")
	n[kind]++
	if n[kind] == 1 {
		return kind
	}
	return kind + "_" + strconv.Itoa(n[kind])
}
