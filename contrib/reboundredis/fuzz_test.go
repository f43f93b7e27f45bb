package reboundredis

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/ratelimit"
)

// A cannedServer gives every script the same reply.
type cannedServer struct {
	redis.Scripter
	reply any
}

func (s cannedServer) EvalSha(context.Context, string, []string, ...any) *redis.Cmd {
	return redis.NewCmdResult(s.reply, nil)
}

// asReply gives decoded JSON the types that go-redis uses.
func asReply(value any) any {
	switch value := value.(type) {
	case json.Number:
		n, _ := value.Int64()
		return n
	case []any:
		for i := range value {
			value[i] = asReply(value[i])
		}
	}
	return value
}

// A reply of any shape is refused, or answers each question that was asked. No call is granted that the reply refuses.
func FuzzReplies(f *testing.F) {
	f.Add(`[1800000000000000, 0, 2, 2, 0, 5, -10, 0, 0, -250]`)
	f.Add(`[1800000000000000, 0, 2]`)
	f.Add(`[[7, 1, "key", 3, 5000], 0]`)
	f.Add(`[1800000000000000, 1, 3, "key", 1800000000500000]`)
	f.Add(`[null, "OK", [[]]]`)
	rate := ratelimit.Config{Limit: 10, Per: time.Second, Burst: 10}
	f.Fuzz(func(t *testing.T, text string) {
		var decoded any
		decoder := json.NewDecoder(strings.NewReader(text))
		if decoder.UseNumber(); decoder.Decode(&decoded) != nil {
			t.Skip()
		}
		server := cannedServer{reply: asReply(decoded)}
		items, _ := server.reply.([]any)
		limits, asked := newLimitClient(server, "p:", "id"), request{account: account{rate, "key"}, cost: 1}

		if verdicts, err := limits.decide(t.Context(), []request{asked, asked}, 0); err == nil {
			for i, answer := range items[len(items)-2:] {
				if v := verdicts[i]; v.statement == nil || v.wait < 0 || v.ok && number(answer) < 0 {
					t.Errorf("%v is read as %+v", answer, v)
				}
			}
		}
		if reports, err := operate(t.Context(), server, "p:", []operation{{verb: "probe", key: "key"}}); err == nil {
			if fields := items[0].([]any); len(reports) != 1 || 2+3*len(reports[0].views) != len(fields) || reports[0].granted != (fields[1] == int64(1)) {
				t.Errorf("it is read as %+v", reports)
			}
		}
		if found, err := limits.takeCensus(t.Context()); err == nil && 3+2*len(found.spent) > len(items) {
			t.Errorf("it is read as %+v", found)
		}
	})
}
