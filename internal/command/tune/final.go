package tune

import (
	"slices"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/check"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/spec"
)

const (
	// finalCalls is how many calls a finalist should be scored on.
	finalCalls = 60_000
	// sameLoss is the points by which a finalist may keep fewer calls than another, and still win on all else.
	sameLoss = 0.2
)

// final runs the best lines on fresh seeds, since the best of hundreds is partly lucky. The default preset and the
// user's own lines run too. It returns the winner, without any step that earns nothing.
func (t *tuner) final(ranked []candidate, present []sim.Policy) spec.Policy {
	bare := newSpace(t.situations).steps(design{})
	field := []candidate{{steps: bare}}
	enter := func(steps spec.Policy) {
		if !slices.ContainsFunc(field, func(c candidate) bool { return c.steps.String() == steps.String() }) {
			field = append(field, candidate{steps: steps})
		}
	}
	for _, c := range slices.Concat(ranked[:min(len(ranked), finalists/2)], firstOfEachShape(ranked, finalists/2), keepsMost(ranked)) {
		enter(c.steps)
	}
	leaders := len(field)
	for _, p := range append([]sim.Policy{{Steps: builtin.Default()}}, present[:min(len(present), mostPresent)]...) {
		if steps := bounded(p.Steps, bare); fitToShip(steps) {
			enter(steps)
		}
	}
	c := t.newCourse(finalSeeds, 2, finalCalls)
	t.progress.stage(0.9, len(field)+4)
	c.scoreAll(field[1:leaders], hopeless)
	// The rest are seldom as good, and need only run until that is clear.
	rival := hopeless
	if leaders > 1 {
		rival = winner(field[1:leaders]).score
	}
	c.scoreAll(field[:1], rival)
	c.scoreAll(field[leaders:], rival)
	return c.prune(winner(field))
}

func (c *course) scoreAll(field []candidate, rival score) {
	each(len(field), func(i int) {
		if field[i].score, _ = c.score(field[i].steps, rival); !field[i].score.beats(rival) {
			field[i].score = hopeless
		}
	})
}

// peers are the candidates that are as safe as the best, and as near to expect.
func peers(all []candidate) []candidate {
	best := slices.MinFunc(all, byScore).score
	return slices.DeleteFunc(slices.Clone(all), func(c candidate) bool {
		return c.score.unsafe > best.unsafe || c.score.missed > best.missed || c.score.tight > best.tight
	})
}

// keepsMost returns the one of the peers that loses least, if there are any.
func keepsMost(all []candidate) []candidate {
	if len(all) == 0 {
		return nil
	}
	return []candidate{slices.MinFunc(peers(all), func(a, b candidate) int { return score{cost: a.score.lost}.compare(score{cost: b.score.lost}) })}
}

// winner puts calls first: no saving of load or latency makes up for more than sameLoss.
func winner(all []candidate) candidate {
	least := keepsMost(all)[0].score.lost
	return slices.MinFunc(slices.DeleteFunc(peers(all), func(c candidate) bool { return c.score.lost > least+sameLoss }), byScore)
}

// prune drops steps for as long as the line is no worse for it. DEADLINE, which is first, stays.
func (c *course) prune(best candidate) spec.Policy {
	for {
		var shorter []candidate
		for i := 1; i < len(best.steps); i++ {
			if steps := without(best.steps, i); fitToShip(steps) {
				shorter = append(shorter, candidate{steps: steps})
			}
		}
		c.scoreAll(shorter, best.score)
		next := winner(append([]candidate{best}, shorter...))
		if len(next.steps) == len(best.steps) {
			return best.steps
		}
		best = next
	}
}

func without(steps spec.Policy, i int) spec.Policy { return slices.Delete(slices.Clone(steps), i, i+1) }

// bounded returns steps that begin with a DEADLINE no longer than the bare line's.
func bounded(steps, bare spec.Policy) spec.Policy {
	if steps[0].Kind == builtin.Deadline && steps[0].Deadline <= bare[0].Deadline {
		return steps
	}
	return slices.Concat(bare, slices.DeleteFunc(slices.Clone(steps), func(s *spec.Step) bool { return s.Kind == builtin.Deadline }))
}

// fitToShip reports whether a line that the search did not write keeps to the same rules.
func fitToShip(steps spec.Policy) bool {
	return len(check.Policy(steps)) == 0 && !slices.ContainsFunc(steps, func(s *spec.Step) bool {
		count := builtin.RetryOf(s).Attempts
		unbudgeted := (count == builtin.Forever || count > mostUnbudgeted) && s.Value("budget").Number == 0
		return unbudgeted || s.Injects || slices.ContainsFunc(s.Args, func(a spec.Arg) bool {
			return slices.Contains([]string{"shadow", "force", "methods", "shared"}, a.Key.Name)
		})
	})
}
