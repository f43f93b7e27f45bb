package spec

import (
	"cmp"
	"strconv"

	"github.com/rebound-go/rebound/ratelimit"
)

func (s *Step) finishLimit() *Error {
	rate := s.Value("rate")
	s.Rate = ratelimit.Config{Limit: rate.Count, Per: rate.Duration, Burst: cmp.Or(s.Value("burst").Count, rate.Count)}
	for s.Rate.Algorithm.String() != s.Value("algorithm").Word {
		s.Rate.Algorithm++
	}
	s.MaxWait, s.MaxWaitGiven = s.Value("maxWait").Duration, s.Given("maxWait") != nil
	s.Shared = s.Value("shared").Text
	switch {
	case s.Rate.Algorithm >= ratelimit.FixedWindow && s.Rate.Burst != rate.Count:
		return s.conflict("burst", "does not apply to a window, whose burst is its whole count; remove it, or use algorithm:token")
	case s.Rate.Algorithm == ratelimit.SlidingWindow && rate.Count > ratelimit.MaxSlidingLimit:
		return s.conflict("rate", "is too many calls for a sliding window to remember; allow at most "+
			strconv.Itoa(ratelimit.MaxSlidingLimit)+", or use algorithm:token")
	case s.Rate.Validate() != nil:
		return s.conflict("burst", "would take over 20 years to earn at this rate; lower it")
	}
	return nil
}

func (s *Step) finishBulkhead() *Error {
	s.Slots, s.Queue, s.MaxWait = s.Value("maxConcurrent").Count, s.Value("queue").Count, s.Value("maxWait").Duration
	if s.Queue == 0 && s.Given("maxWait") != nil {
		return s.conflict("maxWait", "does nothing without a queue; add one, as in queue:10")
	}
	return nil
}

func (s *Step) finishHedge() *Error {
	after := s.Value("after")
	s.After, s.Quantile, s.Hedges, s.Methods = after.Duration, after.Number, s.Value("max").Count, s.Value("methods").List
	return s.finishBudget()
}
