package builtin

import (
	"sync/atomic"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/spec"
)

// A Store is a policy's store, as one step sees it.
type Store struct {
	driver.Store
	Down *atomic.Bool // what was last reported of it, for this step under every key
}

// notice reports that a shared step has lost its store, or has it back. A mishap is
// reported as an outage that ends at once.
func (s Store) notice(step *spec.Step, down, mishap error) driver.Notice {
	if mishap != nil {
		s.Down.Store(true)
	}
	isDown := down != nil
	changed := s.Down.Load() != isDown && s.Down.CompareAndSwap(!isDown, isDown)
	if !changed && mishap == nil {
		return nil
	}
	line := step.String()
	return func(report func(driver.Event)) {
		if mishap != nil {
			report(driver.Event{Kind: event.StoreDown, Line: line, Err: mishap})
		}
		if changed && isDown {
			report(driver.Event{Kind: event.StoreDown, Line: line, Err: down})
		} else if changed {
			report(driver.Event{Kind: event.StoreUp, Line: line})
		}
	}
}

// both returns a notice that gives two in turn.
func both(first, second driver.Notice) driver.Notice {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return func(report func(driver.Event)) {
		defer second(report) // a breaker's later changes wait for this one, even if a hook panics
		first(report)
	}
}
