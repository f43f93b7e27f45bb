package builtin

import (
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/words"
)

// BudgetSettings are the keys budget and reserve, which RETRY and HEDGE both have.
type BudgetSettings struct {
	_       seam.Incomparable
	Budget  float64 // zero for none
	Reserve int
}

func (b *BudgetSettings) resolve(s *spec.Step) *spec.Error {
	b.Budget, b.Reserve = s.Value("budget").Number, s.Value("reserve").Count
	if b.Budget == 0 && s.Given("reserve") != nil {
		return s.Conflict("reserve", "does nothing without a budget; add one, as in budget:10%")
	}
	return nil
}

func (b *BudgetSettings) explain(out *spec.Sentences, step *spec.Step, one, many string) {
	if b.Budget > 0 {
		out.Say("Its calls share a budget of %s. Each success earns back %s of one, and one returns every 10s.",
			words.Count(float64(b.Reserve), one, many), step.Value("budget"))
	}
}
