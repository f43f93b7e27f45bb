package builtin

import (
	"container/list"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/fault"
	"github.com/rebound-go/rebound/internal/seam"
)

const (
	// learnAfter is how many calls must have been settled before estimates are scaled.
	learnAfter = 5
	// fade is the weight that is left to the earlier calls at each new one.
	fade = 1 - 1.0/32
	// settleWithin is how long after a call's end its estimate is taken to have been right.
	settleWithin = time.Minute
	// maxUnsettled is how many calls are given that time.
	maxUnsettled = 10_000
	// A new limit waits to see whether its calls are settled for trialTime, or until trialGrace after the first one's end.
	trialTime, trialGrace = time.Minute, time.Second
)

// A purse is what one LIMIT, under one key, knows of costs.
//
// A wrong estimate holds room that it does not need, or too little, for as long as its call lasts. With many slow calls no
// correction afterwards makes up for that. So a purse learns by how much estimates are out, and scales them.
type purse struct {
	world *seam.World

	mu        sync.Mutex
	running   int       // calls that are asking for a turn or have one, and have not left
	unsettled list.List // of *charge: those that have succeeded, oldest first, once any has been settled
	lines     map[lineKey]*line

	samples           int
	estimated, actual float64 // their sums, as they fade
	trialEnds         time.Time
}

// purseIn returns the purse that a gate keeps in a slot, which it fills if need be.
func purseIn(slot *atomic.Value, world *seam.World) *purse {
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, &purse{world: world, lines: map[lineKey]*line{}, trialEnds: world.Now().Add(trialTime)})
	}
	return slot.Load().(*purse)
}

// A charge is what one attempt has been charged at one LIMIT. The purse's lock guards what changes.
type charge struct {
	purse    *purse
	bill     *bill // nil unless Settle may correct it
	line     lineKey
	estimate int
	ceiling  int // the most that the estimate may be scaled to, or 0 if it is not to be

	amount  int
	correct func(actual int)

	progress progress
	leftAt   time.Time
	settled  bool
	own      bool          // its own attempt has settled it
	taught   int           // the cost that the purse has learnt from it, or 0
	place    *list.Element // among the unsettled
}

type progress uint8

const (
	running progress = iota
	succeeded
	failed
)

// scale returns what calls have lately cost for each unit of their estimates.
func (p *purse) scale() float64 {
	if p.samples < learnAfter {
		return 1
	}
	return p.actual / p.estimated
}

// price returns what a call is expected to cost.
func (p *purse) price(c *charge) int {
	if c.ceiling == 0 || c.estimate <= 0 {
		return c.estimate
	}
	return int(min(max(math.Round(float64(c.estimate)*p.scale()), 1), float64(c.ceiling)))
}

// firstPrice is price for a call that has just come. One that is alone will be settled before its estimate is in anybody's way.
func (p *purse) firstPrice(c *charge, now time.Time) int {
	p.expire(now)
	if p.running == 0 && p.unsettled.Len() == 0 {
		return c.estimate
	}
	return p.price(c)
}

// onTrial reports whether too little is known yet to say that a call's turn is too far off, since refunds may bring it nearer.
func (p *purse) onTrial(now time.Time) bool {
	return p.samples < learnAfter && p.actual <= p.estimated && now.Before(p.trialEnds)
}

// learn takes in a call's true cost. A failure, or a call that cost nothing, says nothing of the next.
func (p *purse) learn(c *charge, actual int) {
	if c.estimate <= 0 || c.progress == failed || actual == 0 {
		return
	}
	actual = int(min(float64(actual), 100*float64(c.estimate), math.MaxInt32)) // so that one absurd figure is soon forgotten
	if c.taught == 0 {
		p.samples = min(p.samples+1, learnAfter)
		p.estimated, p.actual = p.estimated*fade+float64(c.estimate), p.actual*fade
		p.trialEnds = p.world.Now().Add(trialTime)
	}
	p.actual = max(p.actual+float64(actual-c.taught), 1)
	c.taught = actual
}

// settle corrects a charge, and has the calls that wait behind it look again.
func (p *purse) settle(c *charge, actual int) {
	if c.settled = true; c.place != nil {
		p.unsettled.Remove(c.place)
		c.place = nil
	}
	if actual == c.amount {
		return
	}
	c.amount = actual
	c.correct(actual)
	if l := p.lines[c.line]; l != nil {
		l.quote = quote{}
		p.world.Notify(l.first().signal)
	}
}

// expire takes the calls that nobody has settled to have cost what they said.
func (p *purse) expire(now time.Time) {
	for p.unsettled.Len() > 0 {
		c := p.unsettled.Front().Value.(*charge)
		age := now.Sub(c.leftAt)
		if age < settleWithin && p.unsettled.Len() < maxUnsettled {
			return
		}
		p.learn(c, c.estimate)
		if age < 2*settleWithin {
			p.settle(c, c.estimate)
		} else { // the limit has been idle since, and should not be put in debt now
			p.settle(c, c.amount)
		}
	}
}

// leave is the State of the call's ticket. A call that a later step has refused cost nothing.
func (c *charge) leave(failure *driver.Outcome) (cost int) {
	unsent := failure != nil && failure.Effect == driver.NoEffect && isRefusal(failure.Err)
	if unsent && c.bill != nil {
		c.bill.remove(c)
	}
	p := c.purse
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	c.progress, c.leftAt = succeeded, p.world.Now()
	switch {
	case unsent:
		p.settle(c, 0)
		return 0
	case failure != nil:
		c.progress = failed
	case !c.settled && c.ceiling > 0 && p.samples > 0:
		c.place = p.unsettled.PushBack(c)
	}
	if ends := c.leftAt.Add(trialGrace); p.samples == 0 && ends.Before(p.trialEnds) {
		p.trialEnds = ends
	}
	return c.amount
}

func isRefusal(err error) bool {
	_, is := err.(*fault.RejectedError) //nolint:errorlint // one that is wrapped came from inside an attempt
	return is
}
