package reboundredis

import (
	"cmp"
	"context"
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/ratelimit"
)

const (
	// noteEvery is how often a replica tells the server that it is alive, or still uses a key.
	noteEvery = time.Second
	// minMemory is the least time for which a replica counts after it used a key.
	minMemory = 30 * time.Second
)

func memoryOf(rate ratelimit.Config) time.Duration { return max(rate.Per, minMemory) }

// A headcount is a number of replicas, or 0 if it is not known. It rises at once but falls
// only after a while, since a server that has just lost its data knows too few.
type headcount struct {
	n  int
	at time.Time
}

func (h *headcount) observe(n int, now time.Time) {
	if n > 0 && (n >= h.n || now.Sub(h.at) > minMemory) {
		h.n, h.at = n, now
	}
}

// replicasOf returns how many replicas share a key. One that the server has not counted
// is taken to be on all that have its name. The caller holds the lock.
func (l *limiter) replicasOf(u *usage) int {
	return cmp.Or(u.replicas.n, max(l.members.n, l.replicas, 1))
}

// settled reports whether the name's replicas were counted late enough to include those that
// started with this one. The caller holds the lock.
func (l *limiter) settled() bool { return l.members.at.Sub(l.server.started) >= upkeepEvery }

//go:embed census.lua
var censusSource string

var censusScript = redis.NewScript(serverSource + censusSource)

// A census is what the server knows of a whole name.
type census struct {
	condition condition
	members   int
	spent     map[string]time.Time // when the rate will have earned back each much-used key
}

// takeCensus also has this replica counted.
func (c *limitClient) takeCensus(ctx context.Context) (*census, error) {
	sent := time.Now()
	reply, err := censusScript.Run(ctx, c.client, c.keys, c.id).Slice()
	if err != nil {
		return nil, err
	}
	if len(reply) < 3 || len(reply)%2 == 0 {
		return nil, errMalformed
	}
	now, serverNow := time.Now(), number(reply[0])
	c.setClock(serverNow, sent)
	found := &census{condition: condition(number(reply[1])), members: int(number(reply[2])), spent: map[string]time.Time{}}
	for items := reply[3:]; len(items) > 0; items = items[2:] {
		key, _ := items[0].(string)
		found.spent[key] = now.Add(fromMicros(number(items[1]) - serverNow))
	}
	return found, nil
}
