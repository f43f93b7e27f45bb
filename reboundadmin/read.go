package reboundadmin

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// The bounds of a Report.
const maxPolicies, maxKeysOfOne, maxKeysInAll = 200, 50, 500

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
		all = append(all, p)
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
				names = append(names, p.headline())
			}
		}
		if names != nil && (level.isTrouble() || !worst.isTrouble()) {
			parts = append(parts, level.words+": "+listOf(names, 3)+".")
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

// headline names a policy, and what in it most needs a look.
func (p Policy) headline() string {
	if len(p.Keys) > 0 && p.Keys[0].Host != "" && p.Keys[0].Health.isTrouble() && !strings.HasPrefix(p.State, "forced") {
		return p.Name + " (" + p.Keys[0].Host + " is " + p.Keys[0].State + ")"
	}
	if p.State == "ok" || p.State == "idle" || p.State == string(p.Health) {
		return p.Name
	}
	return p.Name + " (" + p.State + ")"
}

// listOf joins at most so many names, and counts the rest.
func listOf(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
