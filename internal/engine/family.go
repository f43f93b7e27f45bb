package engine

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/rebound-go/rebound/internal/seam"
)

// overflowNotice is the least time between two reports that the cap on keys is reached.
const overflowNotice = time.Minute

// A family is what a policy and all its keys share: the definition, and each key's state.
type family struct {
	root       keyState // the state of the policy itself, which is never forgotten
	world      seam.World
	founder    *holder     // the first
	serves     atomic.Bool // it guards a server
	overflowAt atomic.Pointer[time.Time]

	mu        sync.RWMutex
	keys      // the states beneath the root
	store     Store
	serving   bool                   // its plans have gates for a server; serves is set once they all do
	listeners []weak.Pointer[holder] // the later holders that have observers
	attached  []attachment
}

func (f *family) current() *definition { return f.root.plan.Load().definition }

// join adds a holder. A profile has one for each time that it was asked for, so
// they are held weakly, and dropped as the list grows.
func (f *family) join(h *holder) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.store == nil {
		f.store = h.Store
	} else if h.Store != nil && h.Store != f.store {
		return errors.New("rebound: this profile already has another store")
	}
	if h.Observers == nil {
		return nil
	}
	if len(f.listeners) == cap(f.listeners) {
		var live []weak.Pointer[holder]
		for _, listener := range f.listeners {
			if listener.Value() != nil {
				live = append(live, listener)
			}
		}
		f.listeners = append(make([]weak.Pointer[holder], 0, 2*len(live)+1), live...)
	}
	f.listeners = append(f.listeners, weak.Make(h))
	return nil
}

// overflowIsNews reports whether it is time to say that a key found no room.
func (f *family) overflowIsNews() bool {
	now, last := f.world.Now(), f.overflowAt.Load()
	return (last == nil || now.Sub(*last) >= overflowNotice) && f.overflowAt.CompareAndSwap(last, new(now))
}

// Attachment returns what an owner keeps with the policy's state, for as long as that lasts. If there is nothing
// yet, it keeps what create returns, unless that function is nil.
func (p *Policy) Attachment(owner any, create func() any) any {
	f := p.holder.family
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, kept := range f.attached {
		if kept.owner == owner {
			return kept.value
		}
	}
	if create == nil {
		return nil
	}
	f.attached = append(f.attached, attachment{owner: owner, value: create()})
	return f.attached[len(f.attached)-1].value
}

type attachment struct {
	_            seam.Incomparable
	owner, value any
}
