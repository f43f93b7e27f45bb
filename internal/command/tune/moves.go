package tune

import (
	"math/rand/v2"
	"slices"
)

// starts are the usual shapes of line: each way to retry, with each way to shield the service, with and without a time limit.
func (sp *space) starts() (all []design) {
	plain := design{}.with(firstWait, sp.quickWait)
	retries := []design{
		plain.with(attempts, sp.find(attempts, forever)).with(longestWait, sp.find(longestWait, "1s")),
		plain.with(attempts, sp.find(attempts, "4")),
		plain,
		plain.with(attempts, sp.find(attempts, "8")).with(firstWait, min(sp.quickWait+1, len(sp.settings[firstWait])-1)),
	}
	longQueue := len(sp.settings[queue]) - 1
	for _, limit := range []int{0, sp.tightTimeout} {
		for _, d := range retries {
			d[timeout] = limit
			all = append(all, d, d.with(breaker, 1), d.with(slots, sp.find(slots, auto)), d.with(slots, sp.fittingSlots).with(queue, longQueue))
			if limit == 0 {
				all = append(all, d.with(rate, sp.find(rate, auto)), d.with(rate, sp.fittingRate), d.with(hedge, sp.find(hedge, "p95")), d.with(timeout, sp.looseTimeout))
			}
		}
	}
	return all
}

// neighbours are the designs that differ by one knob, or by two that are of use only together.
func (sp *space) neighbours(d design) (all []design) {
	for k := range knobs {
		for _, setting := range sp.moves(k, d[k]) {
			if setting >= 0 && setting < len(sp.settings[k]) && setting != d[k] {
				all = append(all, d.with(k, setting))
			}
		}
	}
	for _, by := range []int{-1, 1} {
		// More attempts that come sooner, or fewer that come later, last about as long.
		if wait, count := d[firstWait]+by, d[attempts]-by; wait >= 0 && wait < len(sp.settings[firstWait]) && count > 0 && count < len(sp.settings[attempts]) && d[attempts] > 0 {
			all = append(all, d.with(firstWait, wait).with(attempts, count))
		}
	}
	if longQueue := len(sp.settings[queue]) - 1; d[slots] <= 1 {
		all = append(all, d.with(slots, sp.fittingSlots).with(queue, longQueue), d.with(slots, 1).with(queue, longQueue))
	} else {
		all = append(all, d.with(slots, 1).with(queue, 0))
	}
	return all
}

// moves returns the settings to try in place of a knob's present one. Some may be out of range.
func (sp *space) moves(k knob, at int) []int {
	near, last := []int{at - 1, at + 1}, len(sp.settings[k])-1
	wide := []int{at - 1, at + 1, at - 3, at + 3, 0}
	switch k {
	case deadline:
		return []int{at - 1, at + 1, at + 3, 0}
	case timeout:
		if at == 0 {
			return []int{sp.tightTimeout, sp.looseTimeout, last}
		}
		return append(wide, sp.tightTimeout)
	case attempts:
		return append(wide, last)
	case firstWait, longestWait, queue:
		return append(near, at-2, at+2, 0)
	case breaker:
		if at == 0 {
			return []int{1, last}
		}
	case hedge:
		if at == 0 {
			return []int{2, last}
		}
		return append(near, 0)
	case slots:
		if at <= 1 {
			return []int{0, 1}
		}
		return append(wide, 1)
	case rate:
		if at <= 1 {
			return []int{0, 1, sp.fittingRate}
		}
		return append(near, 0, 1)
	default:
	}
	every := make([]int, last+1)
	for i := range every {
		every[i] = i
	}
	return every
}

// leaps are designs two or three moves away, which get out of a place that no one move can.
func (sp *space) leaps(from design, rng *rand.Rand) (all []design) {
	for i := range batch {
		d := from
		for range 2 + i%2 {
			line := sp.line(d)
			options := slices.DeleteFunc(sp.neighbours(d), func(next design) bool { return sp.line(next) == line })
			d = options[rng.IntN(len(options))]
		}
		all = append(all, d)
	}
	return all
}
