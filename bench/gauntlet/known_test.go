package gauntlet

import "slices"

// A knownMiss is a rule that Rebound is known to break. An empty list stands for all.
type knownMiss struct {
	name, why  string
	situations []string
	policies   func(*policy) bool
	ways       []*way
}

var knownMisses = []*knownMiss{}

func knownMissOf(c cell) *knownMiss {
	for _, k := range knownMisses {
		if slices.Contains(k.situations, c.situation) && k.policies(c.policy) && (k.ways == nil || slices.Contains(k.ways, c.way)) {
			return k
		}
	}
	return nil
}
