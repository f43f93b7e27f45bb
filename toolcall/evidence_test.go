package toolcall_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/toolcall"
)

// A sample is an error in the wording of a published server or library, with made-up values in its
// blanks. The labels are model-labelled: failing, throttled, or final if another attempt is not called for.
type sample struct {
	Label, Source, Text string
	Code                *int64 // nil for a result with isError
	Arguments           json.RawMessage
	Gets                string // what the rule makes of it, if that is not the label
}

// treatment finds out what a read-only tool's error leads to, and spells it as a label.
func treatment(t *testing.T, s sample) (label string) {
	synctest.Test(t, func(t *testing.T) {
		rules := &toolcall.Rules{Policy: rebound.MustParse("CB(minCalls:1, wait:1h) > RETRY(2, maxWait:1h)")}
		failure := toolcall.Reply{Kind: toolcall.ToolError, Text: s.Text}
		if s.Code != nil {
			failure.Kind, failure.Code = toolcall.RPCError, *s.Code
		}
		read := &tool{readOnly: true, arguments: s.Arguments, replies: []toolcall.Reply{failure}}
		reply, _ := read.call(t.Context(), rules)
		runs := read.runs
		_, next := read.call(t.Context(), rules)
		switch open := strings.Contains(next, "breaker is open"); {
		case runs == 1 && !open && reply != nil && *reply == failure:
			label = "final"
		case runs == 2 && open:
			label = "failing"
		case runs == 2:
			label = "throttled"
		default:
			t.Errorf("%q: %d runs, %+v, and then %q", s.Text, runs, reply, next)
		}
	})
	return label
}

func TestTheRuleOnRealErrors(t *testing.T) {
	for _, name := range []string{"tuned", "untuned"} {
		file, err := os.ReadFile("testdata/" + name + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		tally := map[string]int{}
		for line := range strings.Lines(string(file)) {
			var s sample
			if err := json.Unmarshal([]byte(line), &s); err != nil || s.Source == "" {
				t.Fatal(line, err)
			}
			got := treatment(t, s)
			tally[s.Label+" as "+got]++
			if got != cmp.Or(s.Gets, s.Label) {
				t.Errorf("%s: %q is %s, and is treated as %s", s.Source, s.Text, s.Label, got)
			}
		}
		t.Log(name, tally)
	}
}

func TestWordsThatComeFromTheCallerAreNoEvidence(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"fetch failed", "ECONNRESET", "HTTP 503", "Bad Gateway", "rate limited", "request timed out", "i/o timeout", "429", "notes"}
	frames := []string{"No results for %s", "Error: %q matches nothing", "%s: unexpected token", "Cannot open /tmp/%s"}
	for range 100 {
		given := words[random.IntN(len(words))] + " " + words[random.IntN(len(words))]
		s := sample{Text: fmt.Sprintf(frames[random.IntN(len(frames))], given), Arguments: fmt.Appendf(nil, `{"query": %q}`, given)}
		if got := treatment(t, s); got != "final" {
			t.Errorf("%q is treated as %s", s.Text, got)
		}
	}
}

func TestALongOutputThatMentionsTroubleIsNoEvidence(t *testing.T) {
	if got := treatment(t, sample{Text: strings.Repeat("ok\n", 1<<20) + "connection refused"}); got != "final" {
		t.Error(got)
	}
}
