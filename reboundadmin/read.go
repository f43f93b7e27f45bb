package reboundadmin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/event"
)

// The bounds of a Report.
const maxPolicies, maxKeysOfOne, maxKeysInAll = 200, 50, 500

const noOption = "It has no rates, because it was not given the admin's Option."

// read makes a report of what has the text, which is in lower case.
func (a *Admin) read(find string) *Report {
	r := &Report{At: time.Now(), CanForce: a.token != nil, Policies: []Policy{}, Changes: []Change{}}
	var all []Policy
	for _, l := range a.list() {
		reading := &reading{listed: l, traits: traitsOf(l.policy.Steps()), now: r.At, age: r.At.Sub(a.born), find: find}
		if has(l.id, find) {
			reading.find = ""
		}
		p := reading.run()
		all = append(all, Policy{Name: p.Name, Row: Row{Health: p.Health}})
		if reading.find == "" || len(p.Keys) > 0 {
			r.Policies = append(r.Policies, p)
			r.Changes = append(r.Changes, reading.changes()...)
		}
	}
	r.Health, r.Summary = summarize(all)
	r.Unused = slices.DeleteFunc(a.unusedLines(), func(u Unused) bool { return !has(u.Name, find) })
	slices.SortStableFunc(r.Policies, func(a, b Policy) int { return b.Health.rank() - a.Health.rank() })
	slices.SortStableFunc(r.Changes, func(a, b Change) int { return b.At.Compare(a.At) })
	r.bound()
	return r
}

func has(name, text string) bool { return strings.Contains(strings.ToLower(name), text) }

// bound cuts a report to size. The room for keys goes to those in trouble first, whichever policy they are under.
func (r *Report) bound() {
	r.MorePolicies = max(len(r.Policies)-maxPolicies, 0) + max(len(r.Unused)-maxPolicies, 0)
	r.Policies, r.Unused = r.Policies[:min(len(r.Policies), maxPolicies)], r.Unused[:min(len(r.Unused), maxPolicies)]
	r.Changes = r.Changes[:min(len(r.Changes), maxChanges)]
	room, kept := maxKeysInAll, make([]int, len(r.Policies))
	for _, h := range []Health{Failing, Degraded, Notice, OK} {
		for range maxKeysOfOne {
			for i, p := range r.Policies {
				if room > 0 && kept[i] < len(p.Keys) && p.Keys[kept[i]].Health == h {
					kept[i]++
					room--
				}
			}
		}
	}
	for i := range r.Policies {
		p := &r.Policies[i]
		for _, row := range p.Keys[kept[i]:] {
			p.leaveOut(row.Health)
		}
		p.Keys = p.Keys[:kept[i]]
	}
}

func (p *Policy) leaveOut(h Health) {
	p.MoreKeys++
	if h.isTrouble() {
		p.MoreTroubled++
	}
}

func summarize(policies []Policy) (Health, string) {
	worst, parts := OK, []string{}
	for _, level := range []struct {
		Health
		words string
	}{{Failing, "Failing"}, {Degraded, "Degraded"}, {Notice, "Worth a look"}} {
		var names []string
		for _, p := range policies {
			if p.Health == level.Health {
				names = append(names, p.Name)
			}
		}
		if names != nil && !(level.Health == Notice && worst.isTrouble()) {
			parts = append(parts, level.words+": "+listOf(names, 4)+".")
			if worst == OK {
				worst = level.Health
			}
		}
	}
	switch {
	case len(policies) == 0:
		return Notice, "No policy is in use, or none has been added to the admin."
	case worst == OK:
		return OK, "No trouble in " + count(len(policies), "policy", "policies") + "."
	}
	return worst, strings.Join(parts, " ")
}

// listOf joins at most so many names, and counts the rest.
func listOf(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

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

	keys, failing, degraded, forcedKeys int
	allHosts                            bool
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
		r.out.NoRates, r.counted, total = "", r.meter.byKey(tickAt(r.age)), &r.meter.total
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
		if event.IsRoot(r.key) {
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
	c.judge(r.traits, s, c.series, tickAt(r.age))
	if r.meter != nil && c.series == nil && c.State == "half-open" { // had it failed lately, it would have a series
		c.Health = Notice
	}
	r.keys++
	r.allHosts = r.allHosts && c.Host != ""
	switch {
	case slices.Contains(c.Marks, "forced"):
		r.forcedKeys++
		if c.Health == Failing {
			r.failing++
		}
	case c.Health == Failing:
		r.failing++
	case c.Health == Degraded:
		r.degraded++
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
	row.judge(r.traits, own, total, tickAt(r.age))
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
	switch {
	case keysAreAll && r.failing == r.keys:
		row.find(Failing, "failing", some(r.failing, "failing"))
	case r.failing > 0:
		row.find(Degraded, "degraded", some(r.failing, "failing"))
	case r.degraded > 0:
		row.find(Degraded, "degraded", some(r.degraded, "degraded"))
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
