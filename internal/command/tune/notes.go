package tune

import (
	"fmt"
	"slices"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// notes says what the answer rests on. The first trial is the tuned line's.
func (t *tuner) notes(trials []trial) []string {
	notes := []string{}
	add := func(format string, args ...any) {
		if note := fmt.Sprintf(format, args...); !slices.Contains(notes, note) {
			notes = append(notes, note)
		}
	}
	tuned := &trials[0]
	for _, s := range t.situations {
		if s.assumed {
			add("No patience is given, so this assumes that callers leave after %s, under every line. Give yours for a line that suits them.", words.Duration(s.Load.Patience))
		}
		if s.Server.AnyLoad {
			add("No capacity is given, so this assumes that retries and hedges do not slow the server.")
		}
	}
	if !slices.ContainsFunc(t.situations, func(s situation) bool { return s.Faults != nil || s.Contention != nil }) {
		add("There are no faults, so the line is not tuned for any.")
	}
	if !slices.ContainsFunc(tuned.Steps, builtin.Retries) {
		add("The line has no RETRY, since none helped here. If calls can fail in other ways, add those to the scenario.")
	}
	for _, step := range tuned.Steps {
		if hasFixedSize(step) {
			add("%s is sized for one client's share of this server, over a network that takes no time. Tune again if the server or the number of clients changes.", step)
		}
	}
	for _, other := range trials[1:] {
		if means := other.means(); !means.CutShort && means.Kept > tuned.means().Kept+sameLoss {
			add("%s keeps more calls, but %s.", other.Name, t.objection(tuned, &other))
		}
	}
	return notes
}

// objection says why a line that keeps more calls is not the answer.
func (t *tuner) objection(tuned, other *trial) string {
	switch {
	case t.meets(tuned) && !t.meets(other):
		return "misses expect"
	case other.peak() > mostPeak:
		return fmt.Sprintf("floods the service, with %.1f requests for each call at its busiest", other.peak())
	case !fitToShip(other.Steps):
		return "has a finding of rebound check, or a key that a tuned line may not have"
	case !t.meets(tuned):
		return "was no nearer to expect in the search"
	}
	return "did not on the search's seeds, or lost calls there when nothing was wrong"
}

func hasFixedSize(s *spec.Step) bool {
	return (s.Kind == builtin.Bulkhead || s.Kind == builtin.Limit) && !slices.ContainsFunc(s.Args, func(a spec.Arg) bool { return a.Value.Word == auto })
}
