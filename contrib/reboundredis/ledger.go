package reboundredis

import (
	"math"
	"slices"
	"time"

	"github.com/rebound-go/rebound/ratelimit"
)

// ledgerParts is how many entries a ledger keeps for one period.
const ledgerParts = 16

// A ledger is what this replica has granted one key without the server. It holds running
// totals, so the server can tell what it has charged already, however often it is sent.
type ledger struct {
	id       string
	entries  []entry          // oldest first, and never empty
	expired  int64            // the total of the calls that no longer count
	earnedAt time.Time        // when this replica's part of a bucket is full again
	part     ratelimit.Config // that part's rate
}

// An entry is calls that were made close together.
type entry struct {
	began, at time.Time // the first one's turn, and the last one's
	total     int64     // of the ledger's calls, up to and including these
}

func (d *ledger) total() int64 {
	if len(d.entries) == 0 {
		return 0
	}
	return d.entries[len(d.entries)-1].total
}

// add records a call, whose turn may be later than now.
func (d *ledger) add(rate ratelimit.Config, replicas int, now, turn time.Time, cost int) {
	d.part = divide(rate, replicas)
	if d.earnedAt.Before(now) {
		d.earnedAt = now
	}
	d.earnedAt = d.earnedAt.Add(timeOf(d.part, float64(cost)))
	total, last := d.total()+int64(cost), len(d.entries)-1
	if last >= 0 && turn.Sub(d.entries[last].began) < rate.Per/ledgerParts {
		d.entries[last].total = total
		if turn.After(d.entries[last].at) {
			d.entries[last].at = turn
		}
		return
	}
	d.entries = append(d.entries, entry{turn, turn, total})
	for now.Sub(d.entries[0].at) >= rate.Per {
		if !isBucket(rate) { // a bucket's calls count until they are earned, whatever their age
			d.expired = d.entries[0].total
		}
		d.entries = d.entries[1:]
	}
}

// refund takes back calls from the entry that has their turn, if they still count. Should the server have charged
// them already, it charges that many fewer of the next.
func (d *ledger) refund(now, turn time.Time, cost int) {
	if isBucket(d.part) {
		d.earnedAt = d.earnedAt.Add(-timeOf(d.part, float64(cost)))
	}
	from := slices.IndexFunc(d.entries, func(e entry) bool { return !e.at.Before(turn) })
	if from < 0 || !isBucket(d.part) && now.Sub(turn) >= d.part.Per {
		return
	}
	before := d.expired
	if from > 0 {
		before = d.entries[from-1].total
	}
	back := min(int64(cost), d.entries[from].total-before)
	for i := from; i < len(d.entries); i++ {
		d.entries[i].total -= back
	}
}

// due returns a copy to send. It leaves out what this replica's part of a bucket has earned
// back, so a long outage does not end in a long refusal.
func (d *ledger) due(now time.Time) *ledger {
	due := &ledger{id: d.id, entries: slices.Clone(d.entries), expired: d.expired}
	if isBucket(d.part) {
		owed := math.Ceil(callsIn(d.part, max(d.earnedAt.Sub(now), 0)))
		due.expired = d.total() - int64(min(owed, float64(d.total())))
	}
	return due
}
