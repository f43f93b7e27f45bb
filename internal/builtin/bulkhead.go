package builtin

import (
	"time"

	"github.com/rebound-go/rebound/adaptive"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// Bulkhead is BULKHEAD.
var Bulkhead = &spec.Kind{
	Name: "BULKHEAD", Section: "bulkhead", Summary: "Bounds how many attempts run at once.", Order: 60, Refuses: true, Resolve: resolveBulkhead,
	Keys: []spec.Key{
		{Name: "maxConcurrent", Form: spec.Count | spec.Required, Min: 1, Max: spec.MaxCount, Words: "auto", Example: "10",
			Help: "How many calls may run at once. With auto it finds that by itself."},
		{Name: "queue", Form: spec.Count, Max: spec.MaxCount, Default: spec.Value{Form: spec.Count}, Example: "20",
			Help: "How many more may wait for a slot. With auto the default is 10,000."},
		{Name: "maxWait", Form: spec.Duration, Default: spec.Value{Form: spec.Duration, Duration: time.Minute}, Example: "5s",
			Help: "How long each may wait. With auto the default is a brief time that follows the latency."},
		{Name: "min", Form: spec.Count, Min: 1, Max: spec.MaxCount, Default: spec.Value{Form: spec.Count, Count: 1}, Example: "4",
			Help: "With auto, the lowest limit."},
		{Name: "max", Form: spec.Count, Min: 1, Max: spec.MaxCount, Default: spec.Value{Form: spec.Count, Count: adaptive.DefaultMax}, Example: "500",
			Help: "With auto, the highest limit."},
		{Name: "shadow", Words: "true|false", Default: spec.Value{Word: "false"}, Example: "true", Help: shadowHelp},
	},
}

// autoQueue is the default of queue under auto, where time and not length keeps it short.
const autoQueue = 10_000

// BulkheadSettings are BULKHEAD's. Its maxWait is the step's MaxDelay.
type BulkheadSettings struct {
	Slots, Queue int
	Auto         bool // Bounds apply, and not Slots
	adaptive.Bounds
	Brief bool // the queue sets its own waits
}

func resolveBulkhead(s *spec.Step) (spec.Settings, *spec.Error) {
	resolveShadow(s)
	slots := s.Value("maxConcurrent")
	b := &BulkheadSettings{Slots: slots.Count, Queue: s.Value("queue").Count, Auto: slots.Word == "auto"}
	b.Min, b.Max = s.Value("min").Count, s.Value("max").Count
	for _, bound := range []string{"min", "max"} {
		if !b.Auto && s.Given(bound) != nil {
			return nil, s.Conflict(bound, "bounds a limit that is found by itself; write BULKHEAD(auto), or remove it")
		}
	}
	if b.Min > b.Max {
		if s.Given("max") != nil {
			return nil, s.Conflict("max", "is below min; raise the one or lower the other")
		}
		b.Max = b.Min
	}
	if b.Auto && s.Given("queue") == nil {
		b.Queue = autoQueue
	}
	if b.Queue > 0 {
		s.MaxDelay, b.Brief = s.Value("maxWait").Duration, b.Auto && s.Given("maxWait") == nil
	} else if s.Given("maxWait") != nil {
		return nil, s.Conflict("maxWait", "does nothing without a queue; add one, as in queue:10")
	}
	return b, nil
}

// Explain implements spec.Settings.
func (b *BulkheadSettings) Explain(out *spec.Sentences, step *spec.Step, _ spec.Policy) {
	explainShadow(out, step)
	if b.Auto {
		out.Say("Finds how many calls can run at once without only queueing at the service, from %d to %d, and follows that as it changes.", b.Min, b.Max)
	} else {
		out.Say("Runs at most %s at once.", words.Count(float64(b.Slots), "call", "calls"))
	}
	switch {
	case b.Queue == 0:
		out.Say("Refuses the rest.")
		return
	case b.Brief:
		out.Say("Up to %d more wait briefly: in a burst for up to three quarters of their time left, or else for a second or twenty latencies; under lasting overload for six latencies, newest first. The rest are refused.", b.Queue)
	default:
		out.Say("Up to %d more wait in order, each for at most %v. The rest are refused.", b.Queue, step.MaxDelay)
	}
	out.Say(servesByPriority)
	out.Say(refusesLateCalls)
}

const (
	servesByPriority = "A call of higher priority goes first, and is refused last."
	refusesLateCalls = "A call that would start too near its deadline to finish is refused instead."
)

// NewGate implements Gated.
func (b *BulkheadSettings) NewGate(site Site) driver.Gate {
	return b.NextGate(site, &bulkhead{world: site.World})
}

// NextGate implements Gated. A bulkhead is all state, so it goes on with the new settings.
func (b *BulkheadSettings) NextGate(site Site, previous driver.Gate) driver.Gate {
	g := previous.(*bulkhead)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.step, g.settings, g.maxWait = site.Step, b, site.Step.MaxDelay
	switch {
	case !b.Auto:
		g.auto = nil
	case g.auto == nil:
		g.auto = &adaptive.Concurrency{}
		fallthrough
	default:
		g.auto.SetBounds(b.Bounds)
	}
	g.admitWaiters()
	return g
}
