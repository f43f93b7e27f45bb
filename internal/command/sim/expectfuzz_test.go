package sim

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/yamlfile"
)

// An expect is refused with its place, or else a perfect run meets it, and the worst run misses it unless it asks only for 0%.
func FuzzExpect(f *testing.F) {
	f.Add("{succeeded: 99%, p99: 2s, attemptsPerCall: 1.2, normalBy: 90s}")
	f.Add("{succeeded: 0.999999999999}")
	f.Add("\n  p50: 1ns\n  normal_by: 0")
	f.Add("{attemptsPerCall: .nan}")
	f.Add("{succeeded: 0}")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse("f", []byte(clean+"expect: "+text))
		if _, placed := errors.AsType[*yamlfile.Error](err); err != nil && !placed {
			t.Fatal(err)
		} else if err != nil {
			return
		}
		if s.Expect == nil {
			t.Fatal("expect was passed over")
		}
		perfect := Figures{Calls: 1000, Succeeded: 1000, P50Ms: new(0.0), P99Ms: new(0.0), NormalAtS: new(0)}
		if gate := s.Expect.Gate("a", perfect); !gate.Met {
			t.Error("a perfect run", gate.Text)
		}
		worst := Figures{Calls: 1000, Attempts: 1e12, P50Ms: new(1e15), P99Ms: new(1e15)}
		gate := s.Expect.Gate("a", worst)
		if _, err := json.Marshal(gate); err != nil || gate.Met != (*s.Expect == Expect{}) || strings.Contains(gate.Text, "NaN") || strings.Contains(gate.Text, "Inf") {
			t.Error("the worst run", gate.Text, err)
		}
	})
}
