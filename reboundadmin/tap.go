package reboundadmin

import (
	"context"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound"
)

const (
	// maxNames bounds what is kept for policies that have the Option and are never added.
	maxNames = 1000
	// listDelay gathers the taps that begin together into one look at the sources.
	listDelay = 50 * time.Millisecond
)

// A tap is one use of the Option. An event has only its policy's name, which others may have too, so the Admin
// finds its taps among a policy's observers and tells each where to count. Until then a tap goes by the name.
type tap struct {
	admin *Admin
	meter atomic.Pointer[meter]
}

// isTap tells a tap from a policy's other observers, by the code that it runs.
func isTap(observer func(context.Context, rebound.Event)) bool {
	return reflect.ValueOf(observer).Pointer() == reflect.ValueOf(new(tap).observe).Pointer()
}

// A roll is given to taps in place of a call's context, and each adds itself.
type roll struct {
	context.Context
	taps []*tap
}

func (t *tap) observe(ctx context.Context, e rebound.Event) {
	if r, ok := ctx.(*roll); ok {
		r.taps = append(r.taps, t)
		return
	}
	m := t.meter.Load()
	if m == nil {
		m = t.begin(e.Policy)
	}
	m.observe(&e)
}

// begin returns the meter for a tap that has an event before its policy has been listed.
func (t *tap) begin(name string) *meter {
	a := t.admin
	a.mu.Lock()
	defer a.mu.Unlock()
	if m := t.meter.Load(); m != nil {
		return m
	}
	m := a.byName[name]
	if m == nil {
		m = newMeter(a.born)
		if len(a.byName) < maxNames {
			a.byName[name] = m
		}
	} else if m.pooled = true; a.sources != nil && !a.listIsDue.Swap(true) {
		// This may be another policy of the same name. A source is the user's code, so it is not asked on a call's time.
		time.AfterFunc(listDelay, func() {
			a.listIsDue.Store(false)
			a.list()
		})
	}
	t.meter.Store(m)
	return m
}

// connect points a policy's taps at its meter. The caller holds the lock.
func (a *Admin) connect(e *entry) {
	observers, isProfile := e.policy.Observers()
	found := &roll{Context: context.Background()}
	for _, observe := range observers {
		if isTap(observe) {
			observe(found, rebound.Event{})
		}
	}
	name, own := e.policy.Name(), a.meters[e.state]
	if m := a.byName[name]; own == nil && isProfile && m != nil && !m.claimed {
		own, m.claimed = m, true // it stays under the name, for the holders that are yet to come
	}
	for _, t := range found.taps {
		if t.admin != a {
			continue
		}
		if own == nil {
			own = a.claim(t.meter.Load(), name, isProfile)
		}
		t.meter.Store(own)
	}
	a.meters[e.state] = own
}

// claim returns a meter for one policy alone: the one that it has counted in so far, if no other has.
func (a *Admin) claim(m *meter, name string, isProfile bool) *meter {
	if m == nil || m.claimed || m.pooled {
		m = newMeter(a.born)
	}
	m.claimed = true
	if isProfile && a.byName[name] == nil {
		a.byName[name] = m
	} else if a.byName[name] == m {
		delete(a.byName, name)
	}
	return m
}
