package tune

import (
	"math/rand/v2"
	"slices"

	"github.com/rebound-go/rebound/internal/spec"
)

// The effort of a search.
const (
	// searchCalls is how many calls a line should be scored on. A small scenario is run on several seeds.
	searchCalls = 10_000
	// A search ends after workPerCall events for each of those calls, or mostWork and leastWorkPerCall if that is less.
	workPerCall, mostWork, leastWorkPerCall = 7000, 200_000_000, 1200
	// climbers is how many starts are improved, and finalists how many lines go on to the final.
	climbers, finalists = 3, 6
	// batch is how many lines are run against one rival. It does not follow the cores, since the answer must not.
	batch = 16
	// leastGain is the cost that a round must save to be worth another.
	leastGain = 0.002
)

// A candidate is a line with its score.
type candidate struct {
	design design
	steps  spec.Policy
	score  score
}

func byScore(a, b candidate) int { return a.score.compare(b.score) }

// A search tries the usual shapes of line, and improves the best few a knob or two at a time.
type search struct {
	*course
	*space
	seen     map[string]seen // by line
	ranked   []candidate     // each line that was run to its end
	workLeft int64
}

// seen is a line's score, and the rival that it was run against.
type seen struct{ score, rival score }

// search returns the best lines that it finds, the best first.
func (t *tuner) search() []candidate {
	s := &search{course: t.newCourse(searchSeeds, 1, searchCalls), space: newSpace(t.situations), seen: map[string]seen{}}
	var calls float64
	for _, run := range s.runs {
		calls += run.Size()
	}
	s.workLeft = int64(min(workPerCall*max(calls, searchCalls), mostWork+leastWorkPerCall*calls))
	t.progress.stage(0.8, 450)
	leaders := s.bestStarts()
	for ; len(leaders) > 1; leaders = leaders[:len(leaders)-1] {
		for i := range leaders {
			leaders[i], _ = s.improve(leaders[i])
		}
		slices.SortStableFunc(leaders, byScore)
	}
	if len(leaders) == 0 {
		return nil
	}
	s.climb(leaders[0])
	slices.SortStableFunc(s.ranked, byScore)
	return s.ranked
}

// climb improves a line until neither one knob nor a few at random can, or the work runs out.
func (s *search) climb(best candidate) {
	const leaps = 3
	rng := rand.New(rand.NewPCG(1, 1))
	for inVain := 0; inVain < leaps && s.workLeft > 0 && s.ctx.Err() == nil; {
		var better bool
		if best, better = s.improve(best); better {
			continue
		}
		inVain++
		if found := s.better(s.leaps(best.design, rng), best.score); len(found) > 0 {
			if gains(found[0].score, best.score) {
				inVain = 0
			}
			best = found[0]
		}
	}
}

func gains(now, before score) bool {
	now.cost += leastGain
	return now.beats(before)
}

// improve tries each neighbour of a line, and then the changes that helped all together.
func (s *search) improve(from candidate) (best candidate, better bool) {
	if s.workLeft <= 0 {
		return from, false
	}
	found := s.better(s.neighbours(from.design), from.score)
	if len(found) == 0 {
		return from, false
	}
	joined, blends := found[0].design, []design{}
	for _, c := range found[1:] {
		before := joined
		for k := range knobs {
			if joined[k] == from.design[k] {
				joined[k] = c.design[k]
			}
		}
		if joined != before {
			blends = append(blends, joined)
		}
	}
	best = append(s.better(blends, found[0].score), found[0])[0]
	return best, gains(best.score, from.score)
}

// bestStarts returns the best few starts, no two of which have the same steps.
func (s *search) bestStarts() (leaders []candidate) {
	for designs := range slices.Chunk(s.starts(), batch) {
		rival := hopeless
		if len(leaders) == climbers {
			rival = leaders[climbers-1].score
		}
		all := append(leaders, s.better(designs, rival)...)
		slices.SortStableFunc(all, byScore)
		leaders = firstOfEachShape(all, climbers)
	}
	return leaders
}

// firstOfEachShape keeps the first candidate that has each list of kinds of step, up to a count.
func firstOfEachShape(all []candidate, count int) (kept []candidate) {
	for _, c := range all {
		alike := func(other candidate) bool {
			return slices.EqualFunc(c.steps, other.steps, func(a, b *spec.Step) bool { return a.Kind == b.Kind })
		}
		if len(kept) < count && !slices.ContainsFunc(kept, alike) {
			kept = append(kept, c)
		}
	}
	return kept
}

// better scores designs, and returns those that beat a rival, the best first.
func (s *search) better(designs []design, rival score) []candidate {
	var all, fresh []candidate
	lines := map[string]bool{}
	for _, d := range designs {
		c := candidate{design: d, steps: s.steps(d)}
		line := c.steps.String()
		if c.steps == nil || lines[line] {
			continue
		}
		lines[line] = true
		// A line that fell short of a stronger rival was not run in full.
		if old, ok := s.seen[line]; ok && (old.score.beats(old.rival) || !old.rival.beats(rival) || old.score != hopeless && !old.score.beats(rival)) {
			c.score = old.score
			all = append(all, c)
		} else {
			fresh = append(fresh, c)
		}
	}
	work := make([]uint64, len(fresh))
	each(len(fresh), func(i int) { fresh[i].score, work[i] = s.score(fresh[i].steps, rival) })
	for i, c := range fresh {
		s.workLeft -= int64(work[i])
		if _, known := s.seen[c.steps.String()]; !known && c.score != hopeless || known && c.score.beats(rival) {
			s.ranked = append(s.ranked, c)
		}
		s.seen[c.steps.String()] = seen{c.score, rival}
	}
	all = slices.DeleteFunc(append(all, fresh...), func(c candidate) bool { return !c.score.beats(rival) })
	slices.SortStableFunc(all, byScore)
	return all
}
