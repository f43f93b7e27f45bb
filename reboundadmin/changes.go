package reboundadmin

import (
	"slices"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
)

const (
	maxChanges = 30
	// Once the same change has come to so many keys within so long, further keys are only counted.
	crowdSize, crowdTime = 3, 5 * time.Second
)

// A changeLog has a policy's latest changes, oldest first. Repeats are folded, so that they do not push out how the trouble began.
type changeLog struct {
	mu       sync.Mutex
	list     []Change
	lastKey  string          // of the change that came last, even if it was folded into another key's
	lostLine map[string]bool // the shared steps that are without their store
}

const failedProbe = "a probe failed, so the breaker stays open"

func (m *meter) noteChange(e *rebound.Event) {
	c := Change{At: time.Now(), Key: e.Key.String(), Host: hostOf(e), Shadow: e.Shadow, Times: 1}
	switch e.Kind {
	case rebound.EventUpdate:
		c.Text = "the policy became " + e.Line
	case rebound.EventKeyOverflow:
		c.Key, c.Host, c.Text = "", "", "there is no room for more keys, so new ones share one state"
	case rebound.EventStoreDown:
		c.Key, c.Host, c.Text = "", "", e.Line+" has lost its store"
		m.changes.setLost(e.Line, true)
	case rebound.EventStoreUp:
		c.Key, c.Host, c.Text = "", "", e.Line+" has its store back"
		m.changes.setLost(e.Line, false)
	default:
		byHand := e.To >= breaker.ForcedOpen || e.To == breaker.Closed && e.From != breaker.HalfOpen
		if e.To == breaker.HalfOpen || byHand && m.ordered.Load() > 0 {
			return
		}
		c.Text = breakerText(e.From, e.To)
	}
	m.changes.add(c)
}

func breakerText(from, to breaker.State) string {
	switch {
	case to == breaker.Open && from == breaker.HalfOpen:
		return failedProbe
	case to == breaker.Open:
		return "the breaker opened"
	case to == breaker.Closed:
		return "the breaker closed"
	}
	return "the breaker was " + stateWords(to)
}

func (l *changeLog) add(c Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	lastKey := l.lastKey
	l.lastKey = c.Key
	same := func(old Change) bool { return old.Text == c.Text && old.Shadow == c.Shadow }
	sameAndNew := func(old Change) bool { return same(old) && c.At.Sub(old.At) < crowdTime }
	own, crowd, inCrowd := -1, -1, 0 // the latest of this key's, and of others' that are like it
	for i, old := range l.list {
		if old.Key == c.Key {
			own = i
		} else if old.Key != "" && c.Key != "" && sameAndNew(old) {
			crowd, inCrowd = i, inCrowd+1
		}
	}
	switch {
	case c.Text == failedProbe && own >= 0 && same(l.list[own]):
		c.Times += l.list[own].Times
		l.list = append(slices.Delete(l.list, own, own+1), c)
	case lastKey == c.Key && len(l.list) > 0 && sameAndNew(l.list[len(l.list)-1]): // each holder of a profile is told of the one change
	case inCrowd >= crowdSize:
		l.list[crowd].OtherKeys++
	default:
		l.list = append(slices.Delete(l.list, 0, max(len(l.list)+1-maxChanges, 0)), c)
	}
}

func (l *changeLog) read() []Change {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.list)
}

func (l *changeLog) setLost(line string, lost bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !lost {
		delete(l.lostLine, line)
		return
	}
	if l.lostLine == nil {
		l.lostLine = map[string]bool{}
	}
	l.lostLine[line] = true
}

func (l *changeLog) isLost(line string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lostLine[line]
}
