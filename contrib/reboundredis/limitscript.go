package reboundredis

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/ratelimit"
)

var (
	//go:embed log.lua
	logSource string
	//go:embed settle.lua
	settleSource string
	//go:embed limit.lua
	limitSource string

	limitScript = redis.NewScript(serverSource + logSource + settleSource + limitSource)
)

// The lengths of the parts of the script's reply that come before the calls' answers.
const (
	replyHead   = 3
	accountHead = 5
)

// An account is the state that one key has under one rate.
type account struct {
	rate ratelimit.Config
	key  string // hashed
}

// A stateID names an account's state within its limit.
type stateID struct{ kind, key string }

// id is the same for both buckets, so an update from one to the other keeps the state.
func (a account) id() stateID {
	return stateID{[...]string{"bucket", "bucket", "fixed", "sliding"}[a.rate.Algorithm], a.key}
}

func (id stateID) under(prefix string) string { return prefix + id.kind + ":" + id.key }

// A request asks for a turn. With no cost, it asks only for the account's standing.
type request struct {
	account
	cost        int
	maxWait     time.Duration
	note        bool    // it is time to tell the server that this replica uses the key
	known       reading // lets the server notice that it has lost the state, and put it back
	charge      *ledger // a copy of what was granted alone, if anything was
	corrections corrections
}

// A verdict is the server's answer to a request.
type verdict struct {
	ok   bool
	wait time.Duration
	*statement
}

// A statement is what the server says of one account after a batch.
type statement struct {
	reading
	sent, received    time.Time
	replicas, members int // of the key and of the name; 0 if they were not counted
	condition         condition
	lost              bool
	charged           *ledger
	corrected         int64 // the number of the last correction that it has applied
}

// A limitClient runs the scripts of one limit.
type limitClient struct {
	client     redis.Scripter
	prefix, id string
	keys       []string // those that start each script's

	// The server's clock is at most this many microseconds ahead of the time since started. Until the
	// server has answered, it is taken to agree with this process's.
	ahead   atomic.Int64
	started time.Time
}

func newLimitClient(client redis.Scripter, prefix, id string) *limitClient {
	keys := []string{overdraftKey(prefix), prefix + "members", prefix + "spent"}
	c := &limitClient{client: client, prefix: prefix, id: id, keys: keys, started: time.Now()}
	c.ahead.Store(c.started.UnixMicro())
	return c
}

// setClock takes the server's time from the answer to a script that was sent at the given time.
func (c *limitClient) setClock(server int64, sent time.Time) {
	c.ahead.Store(server - micros(sent.Sub(c.started)))
}

var errExpired = errors.New("the server came to the batch too late")

// decideWithin is decide for callers who wait only so long. They are then decided here, so a
// server that wakes from a pause must not count them.
func (c *limitClient) decideWithin(ctx context.Context, batch []request, patience time.Duration) ([]verdict, error) {
	deadline := c.ahead.Load() + micros(time.Since(c.started)) + micros(patience)
	verdicts, err := c.decide(ctx, batch, deadline)
	if errors.Is(err, errExpired) && ctx.Err() == nil { // the callers are still here
		return c.decide(ctx, batch, 0)
	}
	return verdicts, err
}

// decide puts a batch to the server, in one call. The deadline is on the server's clock, and 0 is none.
func (c *limitClient) decide(ctx context.Context, batch []request, deadline int64) ([]verdict, error) {
	groups := groupByAccount(batch)
	statements := make([]statement, len(groups))
	keys := append(make([]string, 0, len(c.keys)+3*len(groups)), c.keys...)
	args := append(make([]any, 0, 2+len(groups)), c.id, deadline)
	sent, length := time.Now(), replyHead
	for g, group := range groups {
		all, calls := summarize(batch, group)
		keys = append(keys, all.id().under(c.prefix), c.prefix+"replicas:"+all.key)
		if all.rate.Algorithm == ratelimit.SlidingWindow {
			keys = append(keys, c.prefix+"log:"+all.key)
		}
		if all.charge != nil {
			keys = append(keys, c.prefix+"charged:"+all.charge.id)
		}
		if all.corrections.last() > 0 {
			keys = append(keys, c.prefix+"settled:"+all.corrections.id)
		}
		args = append(args, packGroup(all, batch, group, sent))
		statements[g].charged, statements[g].corrected = all.charge, all.corrections.last()
		length += accountHead + calls
	}
	reply, err := limitScript.Run(ctx, c.client, keys, args...).Int64Slice()
	switch {
	case err != nil:
		return nil, err
	case len(reply) == replyHead:
		return nil, errExpired
	case len(reply) != length:
		return nil, errMalformed
	}
	head, received := reply[:replyHead], time.Now()
	c.setClock(head[0], sent)
	reply = reply[replyHead:]
	verdicts := make([]verdict, len(batch))
	for g, group := range groups {
		s := &statements[g]
		s.sent, s.received, s.condition, s.members = sent, received, condition(head[1]), int(head[2])
		s.replicas, s.lost = int(reply[0]), reply[1] == 1
		s.reading = reading{at: head[0], used: reply[2], first: reply[3], last: reply[4]}
		reply = reply[accountHead:]
		for _, i := range group {
			verdicts[i].statement = s
			if batch[i].cost > 0 {
				verdicts[i].ok, verdicts[i].wait = reply[0] >= 0, fromMicros(reply[0]).Abs()
				reply = reply[1:]
			}
		}
	}
	return verdicts, nil
}

// onlyRequest is the grouping of a batch of one.
var onlyRequest = [][]int{{0}}

// groupByAccount returns the positions of each account's requests, in order.
func groupByAccount(batch []request) (groups [][]int) {
	if len(batch) == 1 {
		return onlyRequest
	}
	index, at := map[account]int{}, 0
	for i, r := range batch {
		if i == 0 || r.account != batch[i-1].account {
			var found bool
			if at, found = index[r.account]; !found {
				at, groups = len(groups), append(groups, nil)
				index[r.account] = at
			}
		}
		groups[at] = append(groups[at], i)
	}
	return groups
}

// summarize returns the latest that one account's requests have to tell, and how many of them are calls.
func summarize(batch []request, group []int) (all request, calls int) {
	all.account = batch[group[0]].account
	for _, i := range group {
		r := &batch[i]
		all.note = all.note || r.note
		if r.known.at > all.known.at {
			all.known = r.known
		}
		if r.charge != nil {
			all.charge = r.charge
		}
		if r.corrections.last() > all.corrections.last() {
			all.corrections = r.corrections
		}
		if r.cost > 0 {
			calls++
		}
	}
	return all, calls
}

// packGroup spells an account's summary and its calls as doubles, which Lua reads faster than text.
func packGroup(all request, batch []request, group []int, now time.Time) []byte {
	packed, rate := make([]byte, 0, 152), all.rate
	packFloat := func(n float64) { packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(n)) }
	pack := func(numbers ...int64) {
		for _, n := range numbers {
			packFloat(float64(n))
		}
	}
	pack(int64(rate.Algorithm))
	if isBucket(rate) {
		full, part := timeFor(rate, rate.Burst)
		pack(int64(rate.Limit)*1000, full, part)
	} else {
		pack(int64(rate.Limit), micros(rate.Per), 0)
	}
	interval := float64(rate.Per) / 1000 / float64(rate.Limit)
	packFloat(interval * float64(sizeOf(rate)))
	packFloat(interval)
	var note int64
	if all.note {
		note = 1
	}
	known := all.known
	pack(micros(memoryOf(rate)), note, known.at, known.used, known.at+known.first, known.at+known.last, int64(len(all.corrections.pending)))
	if all.charge == nil {
		pack(0)
	} else {
		pack(int64(len(all.charge.entries)), all.charge.expired)
		for _, e := range all.charge.entries {
			pack(now.Sub(e.at).Microseconds(), e.total)
		}
	}
	for _, fix := range all.corrections.pending {
		pack(fix.number, int64(fix.amount), fix.turn, fix.ends, int64(fix.undoes))
	}
	for len(group) > 0 {
		r, times := &batch[group[0]], 1
		for times < len(group) && batch[group[times]].cost == r.cost && batch[group[times]].maxWait == r.maxWait {
			times++
		}
		cost, part := int64(r.cost), int64(0)
		if isBucket(rate) {
			cost, part = timeFor(rate, r.cost)
		}
		if r.cost > 0 {
			pack(int64(times), cost, part, r.maxWait.Microseconds())
		}
		group = group[times:]
	}
	return packed
}

// timeFor returns exactly how long n calls take at the rate: microseconds, and the parts of one
// in 1000 times the limit.
func timeFor(rate ratelimit.Config, n int) (whole, part int64) {
	hi, lo := bits.Mul64(uint64(n), uint64(rate.Per))
	quotient, rest := bits.Div64(hi, lo, uint64(rate.Limit)*1000)
	return int64(quotient), int64(rest)
}
