package ratelimit

import "sort"

// maxLows bounds a tab's memory.
const maxLows = 1024

// A tab is what an account remembers once it has had a Charge.
//
// Had a bucket been charged less, it would have been that much fuller ever since, but never more than full. So the most
// that it can give back is the least that it has lacked at any time since the charge.
type tab struct {
	parts uint64 // how many have been counted
	left  int64  // the bucket's state when it was last seen
	lows  []low  // both fields rise from one to the next

	spare, spareAt int64 // refunds that came too late, and when the last one did

	carriedAt int64 // when an update carried what the account had used over to a new one
}

// A low is the least that a bucket has lacked, in nanoseconds, since each part up to a number.
type low struct {
	upTo   uint64
	lacked int64
}

// openTab brings an account's tab up to now.
func (r *rule) openTab(a *account, now int64) *tab {
	if a.extra == nil {
		a.extra = &extra{}
	}
	if a.tab == nil {
		a.tab = &tab{}
	}
	t := tabOf(a)
	if r.Algorithm <= LeakyBucket && t.parts > 0 {
		// Calls that came in between without a Charge are taken to have come just now.
		t.note(max(min(t.left, a.ns)-now, 0))
	}
	t.left = a.ns
	return t
}

func tabOf(a *account) *tab { return a.tab.(*tab) }

func (t *tab) note(lacked int64) {
	for len(t.lows) > 0 && t.lows[len(t.lows)-1].lacked >= lacked {
		t.lows = t.lows[:len(t.lows)-1]
	}
	if len(t.lows) > 0 && t.lows[len(t.lows)-1].upTo == t.parts {
		return
	}
	if len(t.lows) == maxLows { // each pair becomes its lower one, which errs towards giving back less
		for i := range maxLows / 2 {
			t.lows[i] = low{t.lows[2*i+1].upTo, t.lows[2*i].lacked}
		}
		t.lows = t.lows[:maxLows/2]
	}
	t.lows = append(t.lows, low{t.parts, lacked})
}

// takeBack returns how much of the time that a part took can be given back, and counts that as done.
func (t *tab) takeBack(number uint64, ns int64) int64 {
	from := sort.Search(len(t.lows), func(i int) bool { return t.lows[i].upTo >= number })
	ns = min(ns, t.lows[from].lacked)
	for i := from; i < len(t.lows); i++ {
		t.lows[i].lacked -= ns
	}
	for i := from; i > 0; i-- {
		t.lows[i-1].lacked = min(t.lows[i-1].lacked, t.lows[i].lacked)
	}
	return ns
}

// keep notes a refund that came too late to make room. It can still cancel what other calls of the same time cost
// beyond their estimates. Otherwise estimates that are right on average would be charged too much.
func (t *tab) keep(now, late, most int64) {
	if late > 0 {
		t.spare, t.spareAt = min(t.spare+late, most), now
	}
}

// offset returns what is left to take of an extra cost, for a charge that was made at the given time.
func (t *tab) offset(made, n int64) int64 {
	if made >= t.spareAt {
		return n
	}
	covered := min(n, t.spare)
	t.spare -= covered
	return n - covered
}
