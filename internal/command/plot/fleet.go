package plot

import (
	"cmp"
	"fmt"
	"math"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/explain"
	"github.com/rebound-go/rebound/internal/spec"
)

// FleetFields are the settings of [Limits.Fleet].
var FleetFields = []Field{
	{"clients", "4", "how many clients there are"},
	{"calls", "0.5", "calls a second from each"},
}

// A Fleet is whether clients that share a limit stay within it.
type Fleet struct {
	Within  bool   `json:"within"`
	Verdict string `json:"verdict"`
}

// Fleet compares the limit with the steady load of clients that each run the
// policy: when all is well, and when every attempt fails. It gives a breaker no
// credit. Its error is a FieldErrors.
func (l *Limits) Fleet(fields map[string]string, steps spec.Policy) (*Fleet, error) {
	f := newForm(FleetFields, fields)
	clients, calls := float64(f.count("clients", 1, 1_000_000)), f.number("calls", 0.001, 100_000)
	if err := f.err(); err != nil {
		return nil, err
	}
	well, failing := calls, calls
	for i, s := range steps {
		switch s.Kind {
		case builtin.Retry, builtin.Hedge:
			rounds := float64(1 + builtin.HedgeOf(s).Hedges)
			if s.Kind == builtin.Retry {
				rounds, _ = explain.Rounds(steps, i)
			}
			if rounds <= 1 {
				continue
			}
			extra := failing * (rounds - 1)
			if s.Value("budget").Number > 0 {
				extra = min(extra, 0.1) // with no successes, one comes back every 10 s
			}
			failing += extra
		case builtin.Limit:
			if s.Shadow {
				continue
			}
			limit := builtin.LimitOf(s)
			own := float64(limit.Rate.Limit) / limit.Rate.Per.Seconds()
			if limit.Auto { // it has to be throttled before it slows down
				own = cmp.Or(limit.Max, math.Inf(1))
			}
			well, failing = min(well, own), min(failing, own)
		default:
		}
	}
	limit := float64(l.Limit) * 1000 / l.WindowMs
	fleet := &Fleet{Within: clients*failing <= limit*(1+1e-9)}
	worst := "has no bound"
	if !math.IsInf(failing, 1) {
		worst = "is " + Figure(clients*failing) + "/s"
	}
	fleet.Verdict = fmt.Sprintf("They send %s/s against a limit of %s/s. When every attempt fails, the load %s. ", Figure(clients*well), Figure(limit), worst)
	switch {
	case fleet.Within:
		fleet.Verdict = "Yes. " + fleet.Verdict + fmt.Sprintf("Up to %.0f clients would fit.", math.Floor(limit/failing+1e-9))
	case clients*well > limit:
		fleet.Verdict = "No, not even without retries. " + fleet.Verdict + "Send less, or raise the limit."
	default:
		fleet.Verdict = "Only while all is well. " + fleet.Verdict + "A retry budget, or fewer retries, would bring that down."
	}
	return fleet, nil
}
