package breaker_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rebound-go/rebound/breaker"
)

// model is the breaker as the docs describe it, with a list for everything. While it is closed,
// it takes one call at a time; overlap_test.go has the rest.
type model struct {
	cfg    breaker.Config
	state  breaker.State
	spell  int
	opened time.Time
	calls  []modelCall
	probes []*ticket
	passed int
	wait   time.Duration
	waited time.Duration // in all, since it was last closed
}

type modelCall struct {
	at     time.Time
	failed bool
}

type ticket struct {
	permit breaker.Permit
	quick  bool
	spell  int
	began  time.Time
	ended  bool
}

func (m *model) enter(s breaker.State, now time.Time) {
	wait, waited := m.cfg.Wait, time.Duration(0)
	if s == breaker.HalfOpen {
		wait, waited = m.wait, m.waited+m.wait
	} else if m.state == breaker.HalfOpen && s == breaker.Open {
		wait, waited = min(m.waited, max(m.cfg.Wait, m.cfg.MaxWait)), m.waited
	}
	*m = model{cfg: m.cfg, state: s, spell: m.spell + 1, opened: now, wait: wait, waited: waited}
}

func (m *model) allow(now time.Time) *ticket {
	if m.state == breaker.Open && now.Sub(m.opened) >= m.wait {
		m.enter(breaker.HalfOpen, m.opened.Add(m.wait))
	}
	t := &ticket{spell: m.spell, began: now}
	switch m.state {
	case breaker.Open, breaker.ForcedOpen:
		return nil
	case breaker.HalfOpen:
		busy := m.passed
		for _, p := range m.probes {
			lease := time.Minute
			if m.cfg.MaxWait > m.cfg.Wait {
				lease = min(lease, p.began.Sub(m.opened))
			}
			if !p.ended && now.Sub(p.began) < max(m.cfg.Wait, lease) {
				busy++
			}
		}
		if busy >= m.cfg.HalfOpen {
			return nil
		}
		m.probes = append(m.probes, t)
	default:
	}
	return t
}

func (m *model) record(now time.Time, t *ticket, outcome breaker.Outcome) {
	t.ended = true
	if t.spell != m.spell || outcome == breaker.Neither || m.state == breaker.ForcedClosed {
		return
	}
	failed := outcome == breaker.Failure || m.cfg.SlowCall > 0 && now.Sub(t.began) > m.cfg.SlowCall
	if m.state == breaker.HalfOpen {
		if m.passed++; failed {
			m.enter(breaker.Open, now)
		} else if m.passed == m.cfg.HalfOpen {
			m.enter(breaker.Closed, now)
		}
		return
	}
	if failed && m.cfg.Window > 0 && !slices.ContainsFunc(m.calls, func(c modelCall) bool { return c.failed && now.Sub(c.at) <= 10*time.Minute }) {
		m.calls = make([]modelCall, len(m.calls))
	}
	m.calls = append(m.calls, modelCall{now, failed})
	var calls, failures float64
	for i, c := range m.calls {
		if len(m.calls)-i <= m.cfg.Window || now.Sub(c.at) < m.cfg.TimeWindow {
			if calls++; c.failed {
				failures++
			}
		}
	}
	recent := func(c modelCall) bool { return c.failed && (m.cfg.Window == 0 || now.Sub(c.at) <= m.cfg.Wait) }
	judged := failed || calls == float64(m.cfg.MinCalls) && slices.ContainsFunc(m.calls, recent)
	if judged && calls >= float64(m.cfg.MinCalls) && failures/calls >= m.cfg.FailureRate {
		m.enter(breaker.Open, now)
	}
}

func TestBreakerAgreesWithASimpleModel(t *testing.T) {
	visited := map[breaker.State]int{}
	for seed := range uint64(400) {
		rng := rand.New(rand.NewPCG(seed, 0))
		cfg := breaker.Config{
			FailureRate: float64(1+rng.IntN(10)) / 10, MinCalls: 1 + rng.IntN(8), HalfOpen: 1 + rng.IntN(4),
			Wait: time.Duration(1+rng.IntN(90)) * time.Second, SlowCall: time.Duration(rng.IntN(2)*20) * time.Second,
		}
		cfg.MaxWait = cfg.Wait * time.Duration(rng.IntN(6))
		if seed%2 == 0 {
			cfg.Window = cfg.MinCalls + rng.IntN(70)
		} else {
			cfg.TimeWindow = 10 * time.Second // time moves in whole seconds, so the buckets are exact
		}
		r, m := newRig(t, cfg), &model{cfg: cfg}
		var running []*ticket
		var seq uint64
		failing := rng.Float64()
		for op := range 600 {
			before := m.state
			var change breaker.Change
			switch n := rng.IntN(1000); {
			case n < 420 && (m.state != breaker.Closed || !slices.ContainsFunc(running, func(t *ticket) bool { return t.spell == m.spell })):
				ticket := m.allow(r.now)
				permit, quick := r.TryAllow()
				if !quick {
					permit, change = r.Allow(r.now)
				}
				if permit.OK() != (ticket != nil) {
					t.Fatalf("seed %d, op %d: admitted is %v", seed, op, permit.OK())
				}
				if ticket != nil {
					ticket.permit, ticket.quick = permit, quick
					running = append(running, ticket)
				}
			case n < 850 && len(running) > 0:
				i := rng.IntN(len(running))
				ticket, outcome := running[i], breaker.Success
				running = append(running[:i], running[i+1:]...)
				if rng.IntN(10) == 0 {
					outcome = breaker.Neither
				} else if rng.Float64() < failing {
					outcome = breaker.Failure
				}
				m.record(r.now, ticket, outcome)
				if !ticket.quick || outcome != breaker.Success || !r.TrySuccess(ticket.permit) {
					change = r.Record(r.now, ticket.permit, outcome, r.now.Sub(ticket.began))
				}
			case n < 970:
				r.pass(time.Second)
			case n < 994:
				r.pass(time.Duration(rng.IntN(100)) * time.Second)
			default:
				i := min(n-994, 2)
				change = []func() breaker.Change{r.ForceOpen, r.ForceClosed, r.Reset}[i]()
				m.enter([]breaker.State{breaker.ForcedOpen, breaker.ForcedClosed, breaker.Closed}[i], r.now)
			}
			var want breaker.Change
			if m.state != before {
				seq++
				want = breaker.Change{From: before, To: m.state, Seq: seq}
				visited[m.state]++
			}
			if change != want {
				t.Fatalf("seed %d, op %d, %+v: change %+v, want %+v", seed, op, cfg, change, want)
			}
		}
	}
	if len(visited) != 5 {
		t.Errorf("the histories reached only %v", visited)
	}
}
