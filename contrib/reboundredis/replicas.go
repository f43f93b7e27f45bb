package reboundredis

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/ratelimit"
)

const (
	// noteEvery is how often a replica tells the server that it still uses a key.
	noteEvery = time.Second
	// minMemory is the least time for which a replica counts after it used a key.
	minMemory = 30 * time.Second
	// maxRecount is how many keys one recount asks about.
	maxRecount = 128
)

func memoryOf(rate ratelimit.Config) time.Duration { return max(rate.Per, minMemory) }

func replicasKey(prefix, key string) string { return prefix + "replicas:" + key }

var countScript = redis.NewScript(`
local counts = {}
for i, key in ipairs(KEYS) do counts[i] = redis.call('ZCARD', key) end
return counts`)

// recount asks how many replicas use the keys that are idle here. Others may have joined
// since this one's last call, and its share must be right before the server goes.
func (l *limiter) recount() progress {
	var keys []string
	var usages []*usage
	now, seen := time.Now(), 0
	l.mu.Lock()
	for key, u := range l.recent { // in a different order each time
		if since := now.Sub(u.notedAt); since >= noteEvery && since < u.memory {
			keys, usages = append(keys, replicasKey(l.prefix, key)), append(usages, u)
		}
		if seen++; len(keys) == maxRecount || seen == 8*maxRecount {
			break
		}
	}
	l.mu.Unlock()
	if keys == nil {
		return idle
	}
	ctx, cancel := context.WithTimeout(context.Background(), l.timeout)
	defer cancel()
	counts, err := countScript.Run(ctx, l.client, keys).Int64Slice()
	if errors.Is(err, redis.ErrClosed) {
		return finished
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, n := range counts {
		usages[i].replicas = max(usages[i].replicas, int(n)) // a server that has just restarted knows too few
	}
	return idle
}
