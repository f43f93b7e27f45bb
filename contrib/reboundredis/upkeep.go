package reboundredis

import (
	"context"
	"errors"
	"time"
)

const (
	upkeepEvery = 100 * time.Millisecond
	// retryAfter is how long upkeep leaves the server alone after a failure.
	retryAfter = 250 * time.Millisecond
	// maxCharges and maxRefresh are how many keys one round charges, and how many idle ones it asks about.
	maxCharges = 64
	maxRefresh = 16
)

// upkeep is a limiter's background work. It charges what was granted alone, finds out when an
// outage is over, and keeps what is known fresh, since a share must be right before the server goes.
type upkeep struct {
	accounts           *lane[[]request, []verdict]
	censuses           *lane[struct{}, *census]
	countedAt, retryAt time.Time
}

// newUpkeep makes lanes that only keepUp uses, so each of their batches has one question.
func newUpkeep(server *limitClient, timeout time.Duration) upkeep {
	return upkeep{
		accounts: newLane(timeout, 0, func(ctx context.Context, batch [][]request) ([][]verdict, error) {
			verdicts, err := server.decide(ctx, batch[0], 0)
			return [][]verdict{verdicts}, err
		}),
		censuses: newLane(timeout, 0, func(ctx context.Context, _ []struct{}) ([]*census, error) {
			found, err := server.takeCensus(ctx)
			return []*census{found}, err
		}),
	}
}

// keepUp does one round of upkeep.
func (l *limiter) keepUp() progress {
	if time.Now().Before(l.upkeep.retryAt) {
		return idle
	}
	err := l.reconcile()
	if err == nil {
		err = l.recount()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.lose(err)
		l.upkeep.retryAt = time.Now().Add(retryAfter)
	}
	switch {
	case errors.Is(err, errClosed):
		return finished
	case err == nil && len(l.owing) >= maxCharges:
		return busy
	}
	return idle
}

// reconcile sends the charges that are due, and asks how idle keys stand.
func (l *limiter) reconcile() error {
	requests, usages := l.dueAccounts()
	if len(requests) == 0 {
		return nil
	}
	verdicts, err := l.upkeep.accounts.ask(context.Background(), requests)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, v := range verdicts {
		l.learn(usages[i], requests[i].rate, v.statement)
	}
	return err
}

// dueAccounts returns the requests for one round, and the usage behind each.
func (l *limiter) dueAccounts() (requests []request, usages []*usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	for u := range l.owing {
		if len(usages) == maxCharges {
			break
		}
		usages = append(usages, u)
	}
	most, seen := len(usages)+maxRefresh, 0
	for _, u := range l.recent { // in a different order each time
		if len(usages) == most || seen == 8*maxRefresh {
			break
		}
		if _, owes := l.owing[u]; !owes && u.ledger == nil && now.Sub(u.usedAt) < memoryOf(u.rate) && stale(now, u.learntAt, u.usedAt) {
			usages = append(usages, u)
		}
		seen++
	}
	requests = make([]request, len(usages))
	for i, u := range usages {
		requests[i].account = u.account
		l.prepare(&requests[i], u, now)
	}
	return requests, usages
}

// recount takes a census if one is due, as it is in every round of an outage.
func (l *limiter) recount() error {
	l.mu.Lock()
	due := l.down != nil || stale(time.Now(), l.upkeep.countedAt, l.server.started)
	l.mu.Unlock()
	if !due {
		return nil
	}
	found, err := l.upkeep.censuses.ask(context.Background(), struct{}{})
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now := time.Now()
	l.upkeep.countedAt, l.spent = now, found.spent
	l.members.observe(found.members, now)
	l.health.observe(found.condition)
	l.regain(now)
	return nil
}

// stale reports whether something that was learnt is due to be asked again. That is in every round
// just after activity, when the other replicas are likely to be active too, and later once a second.
func stale(now, learnt, active time.Time) bool {
	return now.Sub(learnt) >= min(max(now.Sub(active)/8, upkeepEvery/2), noteEvery)
}
