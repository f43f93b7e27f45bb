package gen_test

import (
	"errors"
	"fmt"
	"go/format"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/command/gen"
)

func generate(t *testing.T, target, line string, opts gen.Options) (*gen.Output, error) {
	t.Helper()
	steps, err := builtin.Parse(line)
	if err != nil {
		t.Fatal(line, err)
	}
	return gen.Generate(target, steps, opts)
}

func TestWhatATargetCannotExpressIsRefusedByNameOrListed(t *testing.T) {
	for _, c := range [][3]string{
		{"fetch", "RETRY > CB(50%)", "CB(50%)"},
		{"fetch", "CB(timeout:2s)", "CB(timeout:2s)"},
		{"axios", "LIMIT(5/s)", "LIMIT(5/s)"},
		{"js", "RETRY(2) > RETRY(3)", "a second RETRY(3)"},
		{"js", "TIMEOUT(720h)", "24 days"},
		{"go", "RETRY > DEADLINE(1s)", "DEADLINE(1s) inside RETRY"},
		{"go", "TIMEOUT(1s, idle:2s)", "idle:2s"},
		{"go", "RETRY(resetAfter:1m)", "resetAfter:1m"},
		{"grpc", "RETRY(jitter:full)", "jitter:full"},
		{"grpc", "RETRY(6)", "more than 5"},
		{"grpc", "RETRY(backoff:linear)", "backoff:linear"},
		{"grpc", "RETRY(budget:10%)", "budget:10%"},
		{"grpc", "TIMEOUT(1s) > RETRY", "each attempt"},
		{"grpc", "HEDGE(1s)", "HEDGE(1s)"},
		{"envoy", "RETRY(backoff:1.5)", "backoff:1.5"},
		{"envoy", "RETRY(jitter:equal)", "jitter:equal"},
		{"envoy", "RETRY(forever)", "forever"},
		{"envoy", "RETRY(budget:10%)", "budget:10%"},
		{"envoy", "TIMEOUT(30s, idle:2s)", "idle:2s"},
		{"envoy", "DEADLINE(0.5ms)", "under 1ms"},
	} {
		target, line, name := c[0], c[1], c[2]
		if _, err := generate(t, target, line, gen.Options{}); !errors.As(err, new(*gen.Inexpressible)) || !strings.Contains(err.Error(), name) {
			t.Errorf("%s, %s: %v", target, line, err)
		}
		out, err := generate(t, target, line, gen.Options{Lossy: true})
		if err != nil || !strings.Contains(fmt.Sprint(out.Losses), name) || target != "grpc" && !strings.Contains(out.Code, out.Losses[0].String()) {
			t.Errorf("%s, %s: %+v, %v", target, line, out, err)
		}
	}
}

func TestTheFirstCommentGivesThePolicyAndTheWrites(t *testing.T) {
	for _, target := range []string{"axios", "fetch", "go", "envoy"} {
		out, _ := generate(t, target, "retry( 2,\nmethods:post )", gen.Options{})
		if first, _, _ := strings.Cut(out.Code, "Idempotency-Key"); !strings.Contains(first, " Policy: RETRY(2, methods:POST)\n") ||
			!strings.Contains(first, "repeats: PUT, DELETE, POST, and") || strings.HasPrefix(first, "// npm install axios axios-retry\n") != (target == "axios") {
			t.Error(first)
		}
	}
}

func TestOnlyProofThatNothingWasDoneIsNamedAsAReasonToResend(t *testing.T) {
	for _, target := range []string{"axios", "fetch", "go"} {
		out, _ := generate(t, target, "RETRY(status:408|425|429|529)", gen.Options{})
		if !strings.Contains(out.Code, "a retried status comes with Rebound-Refused or the server answers 425 or 429.\n") {
			t.Error(out.Code)
		}
	}
}

func TestTheConfigsSayWhereTheyCannotProtectAWrite(t *testing.T) {
	for target, want := range map[string]string{"grpc": "carried out before the connection broke", "envoy": "in spite of a 409 or a 429"} {
		for line, noted := range map[string]bool{"RETRY(3)": true, "RETRY(1)": false} {
			if out, _ := generate(t, target, line, gen.Options{}); strings.Contains(fmt.Sprint(out.Notes), want) != noted {
				t.Errorf("%s, %s: %q", target, line, out.Notes)
			}
		}
	}
}

func TestEnvoysCapOnRetriesIsNoted(t *testing.T) {
	if out, _ := generate(t, "envoy", "RETRY", gen.Options{}); !strings.Contains(out.Code, "only 3 retries at a time") {
		t.Error(out.Code)
	}
}

func TestOptionsThatDoNotFitAreRefused(t *testing.T) {
	for want, c := range map[string]struct {
		target string
		opts   gen.Options
	}{
		"did you mean fetch?": {"fecth", gen.Options{}},
		"not the name":        {"go", gen.Options{Package: "a\nfunc init() {}"}},
		`"func"`:              {"go", gen.Options{Package: "func"}},
		"is for go":           {"js", gen.Options{Package: "a"}},
		"are for axios":       {"go", gen.Options{TypeScript: true}},
		"not both":            {"js", gen.Options{TypeScript: true, CommonJS: true}},
	} {
		if _, err := generate(t, c.target, "RETRY", c.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestCodeHoldsOnlyWhatThePolicyNeeds(t *testing.T) {
	for _, target := range []string{"axios", "fetch", "js", "go"} {
		out, _ := generate(t, target, "RETRY", gen.Options{})
		for _, word := range []string{"budget", "deadlinems", "retrydeadline", "rand", "factor", "pow", "«", "{{"} {
			if strings.Contains(strings.ToLower(out.Code), word) {
				t.Errorf("%s has %q", target, word)
			}
		}
	}
}

func TestGoIsAsGofmtWouldLeaveIt(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for range 300 {
		out, _ := generate(t, "go", randomline.Line(rng), gen.Options{Lossy: true})
		if formatted, err := format.Source([]byte(out.Code)); err != nil || string(formatted) != out.Code {
			t.Fatalf("%v\n%s", err, out.Code)
		}
	}
}

func TestTheAgentExampleHasCurrentCode(t *testing.T) {
	text, _ := os.ReadFile("../../../examples/agent/retry.mjs")
	first, _, _ := strings.Cut(string(text), "\n")
	if out, _ := generate(t, "js", strings.TrimPrefix(first, "// Policy: "), gen.Options{}); out.Code != string(text) {
		t.Error("examples/agent/retry.mjs is out of date; write it again with rebound gen js")
	}
}
