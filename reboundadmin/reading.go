package reboundadmin

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/event"
)

const noOption = "It has no rates, because it was not given the admin's Option."

// A reading is one look at a policy. However many keys that has, it holds only the worst.
type reading struct {
	listed
	traits
	now  time.Time
	age  time.Duration // the Admin's
	find string

	out     Policy
	counted map[string]*series // those that have not been matched with a key's state
	worst   []candidate
	bar     *candidate // what a key must come before, to be among them

	keys, forcedKeys int
	atLevel          [4]int // how many keys, by the rank of their health
	allHosts         bool
}

type candidate struct {
	Row
	series *series
}

// compare puts the worst first. Within a level the order is steady, so that rows do not jump about.
func (a *candidate) compare(b *candidate) int {
	if a.Health != b.Health {
		return b.Health.rank() - a.Health.rank()
	}
	weight := func(c *candidate) (weight int) {
		for _, counts := range [...]bool{slices.Contains(c.Marks, "forced"), c.Host != "", c.series != nil} {
			if weight *= 2; counts {
				weight++
			}
		}
		return weight
	}
	return cmp.Or(weight(b)-weight(a), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Key, b.Key))
}

func (r *reading) run() Policy {
	steps := r.policy.Steps()
	r.out = Policy{Name: r.id, Line: steps.String(), CannotForce: r.cannotForce(), NoRates: noOption, Keys: []Row{}}
	var total *series
	if r.meter != nil {
		r.out.NoRates, r.counted, total = "", r.meter.byKey(), &r.meter.total
	}
	if !event.IsRoot(r.key) { // the meter has the other keys' calls too
		total = r.counted[r.key.String()]
	}
	var own rebound.Snapshot
	r.allHosts = true
	r.policy.EachSnapshot(func(s *rebound.Snapshot) {
		if s.Key == r.key && !s.Overflow {
			own, *s = *s, rebound.Snapshot{}
		} else {
			r.consider(s, s.Key.String())
		}
	})
	for key, s := range r.counted { // a policy that keeps no state still has rates for each host
		if event.IsRoot(r.key) && tick(s.lastSeen.Load())+keptTicks > tickAt(r.age) {
			r.consider(&rebound.Snapshot{Host: s.host, Forced: own.Forced}, key)
		}
	}
	r.narrow()
	for _, c := range r.worst {
		if c.series != nil {
			c.Rates = c.series.rates(r.age)
		}
		r.out.Keys = append(r.out.Keys, c.Row)
	}
	r.judgeWhole(&own, total)
	for _, s := range steps {
		if r.meter != nil && r.meter.changes.isLost(s.String()) {
			r.out.find(Degraded, "degraded", s.String()+" has lost its store")
		}
	}
	return r.out
}

// consider counts a key, and keeps it if it is among the worst so far.
func (r *reading) consider(s *rebound.Snapshot, key string) {
	c := candidate{Row{Key: key, Host: clip(s.Host), Overflow: s.Overflow}, r.counted[key]}
	delete(r.counted, key)
	c.judge(r.traits, s, new(activityOf(c.series, tickAt(r.age))))
	r.keys++
	r.allHosts = r.allHosts && c.Host != ""
	r.atLevel[c.Health.rank()]++
	if slices.Contains(c.Marks, "forced") {
		r.forcedKeys++
	}
	switch {
	case r.find != "" && !has(c.Host, r.find) && !has(c.Key, r.find):
	case r.bar != nil && c.compare(r.bar) >= 0:
		r.out.leaveOut(c.Health)
	default:
		c.Steps, c.Under = stepsOf(s, r.now), parentOf(s.Key).String()
		if r.worst = append(r.worst, c); len(r.worst) == 2*maxKeysOfOne {
			r.narrow()
		}
	}
}

func parentOf(key rebound.Key) (parent rebound.Key) {
	path := key.Path()
	for _, name := range path[:max(len(path)-1, 0)] {
		parent = event.Child(parent, name)
	}
	return parent
}

func (r *reading) narrow() {
	slices.SortFunc(r.worst, func(a, b candidate) int { return a.compare(&b) })
	if len(r.worst) > maxKeysOfOne {
		for _, c := range r.worst[maxKeysOfOne:] {
			r.out.leaveOut(c.Health)
		}
		r.worst = r.worst[:maxKeysOfOne]
		r.bar = new(r.worst[maxKeysOfOne-1])
	}
}

// judgeWhole fills in the policy's own row, once its keys have been counted.
func (r *reading) judgeWhole(own *rebound.Snapshot, total *series) {
	row := &r.out.Row
	row.judge(r.traits, own, new(activityOf(total, tickAt(r.age))))
	wholeIsForced := slices.Contains(row.Marks, "forced")
	if total != nil {
		row.Rates = total.rates(r.age)
	}
	keysAreAll := r.keys > 0 && isUntouched(own)
	if !keysAreAll { // or it would say closed above hosts that are open
		row.Steps = stepsOf(own, r.now)
	}
	one, many := "key", "keys"
	if r.allHosts {
		one, many = "host", "hosts"
	}
	some := func(n int, are string) string {
		verb := "are"
		if n == 1 {
			verb = "is"
		}
		return fmt.Sprintf("%d of %s %s %s", n, count(r.keys, one, many), verb, are)
	}
	switch failing, degraded := r.atLevel[Failing.rank()], r.atLevel[Degraded.rank()]; {
	case keysAreAll && failing == r.keys:
		row.find(Failing, "failing", some(failing, "failing"))
	case failing > 0:
		row.find(Degraded, "degraded", some(failing, "failing"))
	case degraded > 0:
		row.find(Degraded, "degraded", some(degraded, "degraded"))
	}
	if r.forcedKeys > 0 && !wholeIsForced {
		row.mark("forced")
		row.find(Notice, "", some(r.forcedKeys, "forced"))
	}
	if r.shadows {
		row.mark("shadow")
	}
	if r.injects {
		row.mark("injected")
		row.find(Notice, "", "")
	}
}

// changes returns the policy's changes, the latest first.
func (r *reading) changes() []Change {
	list := r.orders.read()
	if r.meter != nil {
		list = append(list, r.meter.changes.read()...)
	}
	for i := range list {
		c := &list[i]
		c.Policy = r.id
		if at := slices.IndexFunc(r.out.Keys, func(row Row) bool { return row.Key == c.Key }); at >= 0 && c.Host == "" {
			c.Host = r.out.Keys[at].Host // a change that no request caused does not name it
		}
	}
	slices.Reverse(list)
	return slices.DeleteFunc(list, func(c Change) bool { return !has(c.Host, r.find) && !has(c.Key, r.find) })
}
