package toolcall_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

var (
	done    = toolcall.Reply{Text: "done"}
	offline = toolcall.Reply{Kind: toolcall.ToolError, Text: "fetch failed"}
	typo    = toolcall.Reply{Kind: toolcall.ToolError, Text: "no such order"}
	broken  = toolcall.Reply{Kind: toolcall.RPCError, Code: -32603, Text: "oops"}
	refused = toolcall.Reply{Kind: toolcall.RPCError, Code: -32602, Text: "fetch failed"}
	lost    = toolcall.Reply{Kind: toolcall.Lost, Text: "the server exited"}
	unsent  = toolcall.Reply{Kind: toolcall.NotSent, Text: "no server"}
	hang    = toolcall.Reply{Kind: toolcall.Lost, Text: "hang"}
)

// A tool gives its replies in turn, and then repeats the last.
type tool struct {
	readOnly  bool
	arguments []byte
	replies   []toolcall.Reply
	before    func(context.Context) // runs at the start of each attempt

	attempts, runs int
}

func (t *tool) call(ctx context.Context, rules *toolcall.Rules) (*toolcall.Reply, string) {
	return rules.Do(ctx, toolcall.Call{Tool: "t", Arguments: func() []byte { return t.arguments }, Send: t.send, Repeatable: func(context.Context) bool { return t.readOnly }})
}

func (t *tool) send(ctx context.Context) *toolcall.Reply {
	reply := t.replies[min(t.attempts, len(t.replies)-1)]
	t.attempts++
	if reply.Kind != toolcall.NotSent {
		t.runs++
	}
	if t.before != nil {
		t.before(ctx)
	}
	if reply == hang {
		<-ctx.Done()
	}
	return &reply
}

func script(replies ...toolcall.Reply) []toolcall.Reply { return replies }

func told(reply *toolcall.Reply, failure string) string {
	if reply != nil {
		return fmt.Sprintf("%s, in doubt: %v", reply.Text, reply.InDoubt)
	}
	return failure
}

const headline = "TIMEOUT(10s) > RETRY(3)"

func TestWhatIsRepeatedAndWhatIsTold(t *testing.T) {
	named, own := []string{"t"}, regexp.MustCompile("oops|order")
	for _, c := range []struct {
		tool  tool
		rules toolcall.Rules
		runs  int
		want  string
	}{
		{tool: tool{readOnly: true, replies: script(offline, lost, done)}, runs: 3, want: "done"},
		{tool: tool{readOnly: true, replies: script(offline)}, runs: 3, want: `The tool "t" failed after 3 attempts: fetch failed. Try again in 30 seconds`},
		{tool: tool{readOnly: true, replies: script(hang)}, runs: 3, want: "failed after 3 attempts: timed out after 10s. Try again"},
		{tool: tool{readOnly: true, replies: script(offline, typo)}, runs: 2, want: "no such order, in doubt: false"},
		{tool: tool{readOnly: true, replies: script(broken)}, runs: 1, want: "oops, in doubt: false"},
		{tool: tool{readOnly: true, replies: script(refused)}, runs: 1, want: "fetch failed, in doubt: false"},
		{tool: tool{replies: script(unsent, unsent, done)}, runs: 1, want: "done"},
		{tool: tool{replies: script(offline)}, runs: 1, want: "fetch failed, in doubt: true"},
		{tool: tool{replies: script(broken)}, runs: 1, want: "oops, in doubt: true"},
		{tool: tool{replies: script(typo)}, runs: 1, want: "in doubt: false"},
		{tool: tool{replies: script(refused)}, runs: 1, want: "in doubt: false"},
		{tool: tool{replies: script(hang)}, runs: 1, want: "timed out after 10s. The outcome is unknown"},
		{tool: tool{replies: script(lost, done)}, rules: toolcall.Rules{Retry: named}, runs: 2, want: "done"},
		{tool: tool{readOnly: true, replies: script(lost)}, rules: toolcall.Rules{Retry: named, NoRetry: named}, runs: 1, want: "unknown"},
		{tool: tool{readOnly: true, replies: script(broken, typo, offline)}, rules: toolcall.Rules{Match: own}, runs: 3, want: "fetch failed, in doubt"},
		{tool: tool{readOnly: true, replies: script(lost)}, rules: toolcall.Rules{ByTool: map[string]*rebound.Policy{"t": rebound.MustParse("RETRY(5)")}}, runs: 5, want: "5 attempts"},
	} {
		synctest.Test(t, func(t *testing.T) {
			c.rules.Policy = rebound.MustParse(headline)
			if got := told(c.tool.call(t.Context(), &c.rules)); !strings.Contains(got, c.want) || c.tool.runs != c.runs {
				t.Errorf("%+v: %s", c, got)
			}
		})
	}
}

func TestAWriteNeverRunsTwice(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	throttled := toolcall.Reply{Kind: toolcall.ToolError, Text: "Too Many Requests"}
	replies := script(done, offline, throttled, typo, broken, lost, unsent, unsent, hang)
	lines := []string{headline, "DEADLINE(5s) > RETRY(3) > RETRY(3) > CB", "TIMEOUT(1s) > RETRY(4, methods:POST) > HEDGE(1ms)"}
	synctest.Test(t, func(t *testing.T) {
		for range 500 {
			write := &tool{}
			for range 4 {
				write.replies = append(write.replies, replies[random.IntN(len(replies))])
			}
			line := lines[random.IntN(len(lines))]
			if write.call(t.Context(), &toolcall.Rules{Policy: rebound.MustParse(line)}); write.runs > 1 {
				t.Errorf("%s: %+v", line, write)
			}
		}
	})
}

func TestAWaitInTheTextIsObeyed(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"Rate limit hit. Retry after 7 seconds.": 7 * time.Second,
		"rate limited; try again in 1.5s":        1500 * time.Millisecond,
		"rate limited; try again in 90 minutes":  0, // past maxWait, so the agent hears at once
	} {
		synctest.Test(t, func(t *testing.T) {
			read, began := &tool{readOnly: true, replies: script(toolcall.Reply{Kind: toolcall.ToolError, Text: text}, done)}, time.Now()
			reply, _ := read.call(t.Context(), &toolcall.Rules{Policy: rebound.MustParse("RETRY(2, waitDuration:1ms, maxWait:1m)")})
			if took := time.Since(began); took < want || took > 2*want || reply == nil || (reply.Text == text) != (want == 0) {
				t.Errorf("%s: %+v after %v", text, reply, took)
			}
		})
	}
}

func TestAQuestionStopsTheClockAndIsNotAskedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules := &toolcall.Rules{Policy: rebound.MustParse(headline + " > CB(minCalls:1)")}
		var child context.Context
		read := &tool{readOnly: true, replies: script(hang, done), before: func(ctx context.Context) {
			var cancel func()
			child, cancel = context.WithCancel(ctx)
			t.Cleanup(cancel)
			time.Sleep(4 * time.Second)
			first, second := toolcall.Asking(ctx), toolcall.Asking(child)
			first()
			first()
			time.Sleep(time.Hour)
			second()
		}}
		began := time.Now()
		got := told(read.call(t.Context(), rules))
		synctest.Wait()
		if took := time.Since(began); took != time.Hour+10*time.Second || read.runs != 1 || !errors.Is(child.Err(), context.DeadlineExceeded) {
			t.Errorf("%s, after %v and %d runs: %v", got, took, read.runs, child.Err())
		}
		if reply, failure := read.call(t.Context(), rules); reply == nil || toolcall.Asking(t.Context()) != nil {
			t.Error(failure)
		}
	})
}

func ExampleRules_Do() {
	rules := &toolcall.Rules{Policy: rebound.MustParse("RETRY(3, waitDuration:1ms)")}
	send := func(context.Context) *toolcall.Reply {
		return &toolcall.Reply{Kind: toolcall.Lost, Text: "the connection broke"}
	}
	_, failure := rules.Do(context.Background(), toolcall.Call{Tool: "pay", Send: send})
	fmt.Println(failure)
	// Output: The tool "pay" failed after 1 attempt: the connection broke. The outcome is unknown: it may have taken effect, so it was not repeated. Check whether it did before you call it again.
}

func TestAnAttemptThatAFaultFailsCallsNothing(t *testing.T) {
	const uncalled = `The tool "t" was not called, so nothing has happened: a fault was injected on purpose. Try again in 30 seconds, or go on without it.`
	for _, line := range []string{"FAULT(100%)", "RETRY(3) > FAULT(100%, status:503)", "TIMEOUT(1s) > RETRY(2) > FAULT(100%, delay:1m)"} {
		synctest.Test(t, func(t *testing.T) {
			write := tool{replies: script(done)}
			if got := told(write.call(t.Context(), &toolcall.Rules{Policy: rebound.MustParse(line)})); got != uncalled || write.attempts != 0 {
				t.Errorf("%s: %d attempts, and %s", line, write.attempts, got)
			}
		})
	}
}

func TestInjectedAttemptsCountInWhatIsTold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rules, mixed := &toolcall.Rules{Policy: rebound.MustParse("RETRY(3) > FAULT(50%)", rebound.WithSeed(1))}, 0
		for range 100 {
			read := tool{readOnly: true, replies: script(lost)}
			got := told(read.call(t.Context(), rules))
			if read.runs > 0 && !strings.Contains(got, "failed after 3 attempts") || read.runs == 0 && !strings.Contains(got, "was not called") {
				t.Fatalf("%d runs, and %s", read.runs, got)
			}
			write := tool{replies: script(lost)}
			if got := told(write.call(t.Context(), rules)); write.runs > 1 || strings.Contains(got, "outcome is unknown") != (write.runs == 1) {
				t.Fatalf("%d runs of a write, and %s", write.runs, got)
			}
			if read.runs > 0 && strings.Contains(got, "injected") {
				mixed++
			}
		}
		if mixed == 0 {
			t.Error("no call ended in an injection after a real attempt")
		}
	})
}
