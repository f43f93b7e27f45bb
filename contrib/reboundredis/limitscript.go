package reboundredis

import (
	"context"
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/ratelimit"
)

//go:embed limit.lua
var limitSource string

var limitScript = redis.NewScript(limitSource)

// An account is the state that one key has under one rate.
type account struct {
	rate ratelimit.Config
	key  string // hashed
}

// A request asks for a turn.
type request struct {
	account
	cost    int
	maxWait time.Duration
	note    bool // it is time to tell the server that this replica uses the key
}

// A verdict is the server's answer to a request.
type verdict struct {
	ok       bool
	wait     time.Duration
	replicas int
}

// decide puts a batch to the server, in one call. The script starts with the given arguments.
func decide(ctx context.Context, client redis.Scripter, prefix string, batch []request, args ...any) ([]verdict, error) {
	groups := groupByAccount(batch)
	keys := make([]string, 0, 3*len(groups))
	for _, group := range groups {
		a := batch[group[0]].account
		// The buckets have one format, so an update from one to the other keeps the state.
		key := prefix + [...]string{"bucket", "bucket", "fixed", "sliding"}[a.rate.Algorithm] + ":" + a.key
		if keys = append(keys, key, replicasKey(prefix, a.key)); a.rate.Algorithm == ratelimit.SlidingWindow {
			keys = append(keys, prefix+"log:"+a.key)
		}
		args = append(args, packGroup(batch, group))
	}
	reply, err := limitScript.Run(ctx, client, keys, args...).Int64Slice()
	if err != nil {
		return nil, err
	}
	if len(reply) != len(groups)+len(batch) {
		return nil, fmt.Errorf("the server gave %d answers to %d requests", len(reply)-len(groups), len(batch))
	}
	verdicts := make([]verdict, len(batch))
	for _, group := range groups {
		for n, i := range group {
			verdicts[i] = verdict{reply[n+1] >= 0, fromMicros(reply[n+1]).Abs(), int(reply[0])}
		}
		reply = reply[len(group)+1:]
	}
	return verdicts, nil
}

// groupByAccount returns the positions of each account's requests, in order.
func groupByAccount(batch []request) (groups [][]int) {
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

// packGroup spells the rule and the requests as doubles, which Lua reads faster than text.
func packGroup(batch []request, group []int) []byte {
	packed, rate, note := make([]byte, 0, 96), batch[group[0]].rate, int64(0)
	pack := func(numbers ...int64) {
		for _, n := range numbers {
			packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(float64(n)))
		}
	}
	for _, i := range group {
		if batch[i].note {
			note = 1
		}
	}
	bucket := rate.Algorithm <= ratelimit.LeakyBucket
	if pack(int64(rate.Algorithm)); bucket {
		full, part := timeFor(rate, rate.Burst)
		pack(int64(rate.Limit)*1000, full, part)
	} else {
		pack(int64(rate.Limit), micros(rate.Per), 0)
	}
	span := float64(rate.Per) / 1000 / float64(rate.Limit)
	if rate.Algorithm == ratelimit.TokenBucket {
		span *= float64(rate.Burst)
	}
	packed = binary.LittleEndian.AppendUint64(packed, math.Float64bits(span))
	pack(micros(memoryOf(rate)), note)
	for len(group) > 0 {
		r, times := batch[group[0]], 1
		for times < len(group) && batch[group[times]].cost == r.cost && batch[group[times]].maxWait == r.maxWait {
			times++
		}
		cost, part := int64(r.cost), int64(0)
		if bucket {
			cost, part = timeFor(rate, r.cost)
		}
		pack(int64(times), cost, part, r.maxWait.Microseconds())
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
