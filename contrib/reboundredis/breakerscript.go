package reboundredis

import (
	"context"
	_ "embed"
	"time"

	"github.com/redis/go-redis/v9"
)

//go:embed breaker.lua
var breakerSource string

var breakerScript = redis.NewScript(serverSource + breakerSource)

// An operation is one of those in breaker.lua, which says what a and b mean to each verb.
type operation struct {
	verb, key, id string
	a, b          int64
	born          time.Time // a trip's
	expires       time.Time // when it is no longer worth sending; a trip is open until then
}

// A report is the server's answer to an operation.
type report struct {
	epoch     int64
	condition condition
	granted   bool
	views     []view
}

// A view is the fleet's state for one key.
type view struct {
	key   string
	spell int64     // rises with each change
	until time.Time // on this process's clock; zero when it is closed
}

func operate(ctx context.Context, client redis.Scripter, prefix string, batch []operation) ([]report, error) {
	var args []any
	sent := time.Now()
	for _, op := range batch {
		if op.verb == "trip" {
			op.a, op.b = micros(max(op.expires.Sub(sent), 0)), micros(sent.Sub(op.born))
		}
		args = append(args, op.verb, op.key, op.id, op.a, op.b)
	}
	replies, err := breakerScript.Run(ctx, client, []string{overdraftKey(prefix), prefix + "records", prefix + "changes"}, args...).Slice()
	if err != nil {
		return nil, err
	}
	if len(replies) != len(batch)+1 {
		return nil, errMalformed
	}
	now, reports := time.Now(), make([]report, len(batch))
	for i := range reports {
		items, _ := replies[i].([]any)
		if len(items)%3 != 2 {
			return nil, errMalformed
		}
		reports[i] = report{epoch: number(items[0]), condition: condition(number(replies[len(batch)])), granted: number(items[1]) == 1}
		for items = items[2:]; len(items) > 0; items = items[3:] {
			v := view{spell: number(items[1])}
			if v.key, _ = items[0].(string); number(items[2]) >= 0 {
				v.until = now.Add(fromMicros(number(items[2])))
			}
			reports[i].views = append(reports[i].views, v)
		}
	}
	return reports, nil
}
