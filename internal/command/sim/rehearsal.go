package sim

import (
	"cmp"
	"context"
	"slices"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// A rehearsal counts what the FAULTs and the shadows of a trial did, in policies and guards alike.
type rehearsal struct{ injected, shadowRefused int }

// observers returns none for steps that have nothing to count, since an observer slows every call.
func (t *trial) observers(steps spec.Policy) []func(context.Context, driver.Event) {
	if !slices.ContainsFunc(steps, func(s *spec.Step) bool { return s.Shadow || s.Injects }) {
		return nil
	}
	return []func(context.Context, driver.Event){t.observe}
}

func (t *trial) observe(_ context.Context, e driver.Event) {
	switch {
	case e.Kind == event.Fault:
		t.rehearsed.injected++
		t.stopIfSpinning()
	case e.Kind == event.Refusal && e.Shadow:
		t.rehearsed.shadowRefused++
	}
}

// Fake sends nothing, so the attempt is no load.
func (*link) Fake(_ any, code int, _ *driver.Rules) (any, *driver.Outcome) {
	if code == 0 {
		return nil, reply{err: errRefused}.outcome()
	}
	return nil, reply{code: code}.outcome()
}

// Fake answers in the handler's place, and uses none of the server's capacity.
func (t *tier) Fake(request any, code int, _ *driver.Rules) (any, *driver.Outcome) {
	r := reply{code: cmp.Or(code, statusUnavailable)}
	t.answer(request.(*visit), r)
	return nil, r.outcome()
}
