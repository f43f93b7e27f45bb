package reboundadmin

import (
	"context"
	"sync/atomic"
	"time"
)

// Readers together may take a twentieth of the time, after a first second. So where there are few keys, every report is new.
const (
	timeShare   = 20
	freeTime    = time.Second
	longestRest = 10 * time.Second
)

// A latestReport is what readers share, however many they are.
type latestReport struct {
	turn     chan struct{} // held while a report is made; it guards those below outdated
	outdated atomic.Bool   // by an order, whose sender must see it at once

	report *Report
	find   string
	paidAt time.Time // when the time that reports have taken will be within their share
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
	if rest := max(time.Until(l.paidAt), 0) - timeShare*freeTime; !l.outdated.Swap(false) && rest > 0 {
		if l.find == find {
			return l.report, 0
		}
		return nil, rest
	}
	l.report, l.find = a.read(find), find
	owed := max(l.paidAt.Sub(l.report.At), 0) + timeShare*time.Since(l.report.At)
	l.paidAt = l.report.At.Add(min(owed, timeShare*freeTime+longestRest))
	return l.report, 0
}
