package reboundadmin

import (
	"context"
	"errors"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/event"
)

const (
	// maxSeries is how many of a policy's keys have rates of their own. Each takes under 5 KiB, once it is in use.
	maxSeries = 512
	// seriesScan is how many places a key's series may be in.
	seriesScan = 16
)

// A meter counts one policy's events. Counting takes no lock, and allocates only when a key is given a series.
type meter struct {
	epoch time.Time // of its ticks
	seed  maphash.Seed
	keys  [maxSeries]atomic.Pointer[series]
	total series

	changes changeLog
	ordered atomic.Int32 // orders that are under way, and will be logged as such
}

func newMeter(epoch time.Time) *meter {
	m := &meter{epoch: epoch, seed: maphash.MakeSeed()}
	m.total.born = time.Since(epoch)
	return m
}

func (m *meter) observe(e *rebound.Event) {
	var t tally
	switch e.Kind {
	case rebound.EventCall:
		t = tally{measure: calls, failed: hasFailed(e)}
	case rebound.EventAttempt:
		if t = (tally{measure: attempts, failed: hasFailed(e)}); t.failed {
			t.cause = causeOf(e)
		}
	case rebound.EventRetry, rebound.EventHedge:
		t.measure = retries
	case rebound.EventRefusal:
		if t.measure = shadowRefusals; !e.Shadow {
			t = tally{measure: refusals, cause: refusalOf(e.Err)}
		}
	case rebound.EventWait:
		t.measure = shadowWaits
	case rebound.EventFault:
		t.measure = injections
	case rebound.EventBreakerChange, rebound.EventUpdate, rebound.EventKeyOverflow, rebound.EventStoreDown, rebound.EventStoreUp:
		m.noteChange(e)
		return
	default:
		return
	}
	age := time.Since(m.epoch)
	now := tickAt(age)
	m.total.add(now, t)
	if event.IsRoot(e.Key) {
		return
	}
	if s := m.seriesOf(e, age, t.isTrouble()); s != nil {
		s.add(now, t)
	}
}

// hasFailed leaves out what was cancelled, as the loser of a hedge is.
func hasFailed(e *rebound.Event) bool { return e.Err != nil && !errors.Is(e.Err, context.Canceled) }

// A worth is a key's claim to a series. It can take that of a key with less.
type worth uint8

const (
	vacant worth = iota
	quiet
	busy
	troubled
)

func (s *series) worth(now tick) worth {
	switch trouble := tick(s.lastTrouble.Load()); {
	case trouble > 0 && trouble+minuteTicks > now:
		return troubled
	case tick(s.lastSeen.Load())+minuteTicks > now:
		return busy
	}
	return quiet
}

// seriesOf returns the series of an event's key, or nil if all that it could have are worth as much.
func (m *meter) seriesOf(e *rebound.Event, age time.Duration, inTrouble bool) *series {
	id, now, least := maphash.Comparable(m.seed, e.Key), tickAt(age), busy
	if inTrouble {
		least = troubled
	}
	var place *atomic.Pointer[series]
	var old *series
	for i := uint64(0); i < seriesScan && least != vacant; i++ { // a place is never vacated, so none lies beyond a vacant one
		at := &m.keys[(id+i)%maxSeries]
		switch s := at.Load(); {
		case s == nil:
			place, old, least = at, nil, vacant
		case s.id == id:
			return s
		case s.worth(now) < least:
			place, old, least = at, s, s.worth(now)
		}
	}
	if place == nil {
		return nil
	}
	s := &series{id: id, key: e.Key.String(), host: hostOf(e), born: age}
	if old == nil { // so it has had no call before, or it would have had this place
		s.born = m.total.born
	}
	s.lastSeen.Store(uint32(now))
	if !place.CompareAndSwap(old, s) {
		return m.seriesOf(e, age, inTrouble)
	}
	return s
}

// hostOf returns the last name of an event's key if that is only the host of its request.
func hostOf(e *rebound.Event) string {
	name, _ := event.Last(e.Key)
	for _, port := range [...]string{"", ":80", ":443"} {
		if bare, ok := strings.CutSuffix(name, port); ok && e.Host != "" && strings.EqualFold(bare, e.Host) {
			return strings.Clone(clip(name))
		}
	}
	return ""
}

// byKey returns the series by their keys' hashes.
func (m *meter) byKey() map[string]*series {
	all := map[string]*series{}
	for i := range m.keys {
		if s := m.keys[i].Load(); s != nil {
			all[s.key] = s
		}
	}
	return all
}
