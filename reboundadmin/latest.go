package reboundadmin

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// A report that took long to make is followed by a rest, so that readers together take a twentieth of one core.
	restFactor  = 19
	longestRest = 10 * time.Second
	cheapReport = 5 * time.Millisecond
)

// A latestReport is what readers share, however many they are.
type latestReport struct {
	turn     chan struct{} // held while a report is made; it guards those below outdated
	outdated atomic.Bool   // by an order, whose sender must see it at once

	report    *Report
	find      string
	restUntil time.Time
}

// report returns a report that callers must not change, or nil if ctx ends first.
func (a *Admin) report(ctx context.Context, find string) *Report {
	for {
		report, wait := a.tryReport(ctx, find)
		if wait <= 0 {
			return report
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil
		}
	}
}

// tryReport returns how long to wait, if the latest report is of something else and the rest after it is not over.
func (a *Admin) tryReport(ctx context.Context, find string) (*Report, time.Duration) {
	l := &a.latest
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, 0
	}
	if rest := time.Until(l.restUntil); !l.outdated.Swap(false) && rest > 0 {
		if l.find == find {
			return l.report, 0
		}
		return nil, rest
	}
	l.report, l.find, l.restUntil = a.read(find), find, time.Time{}
	if took := time.Since(l.report.At); took > cheapReport {
		l.restUntil = time.Now().Add(min(restFactor*took, longestRest))
	}
	return l.report, 0
}
