package builtin

import (
	"errors"
	"time"

	"github.com/rebound-go/rebound/internal/spec"
)

// Default returns the policy that is used when none is given. It is not parsed, since
// every program would then link the parser.
func Default() spec.Policy {
	s := &spec.Step{Kind: Retry}
	_ = s.Put("maxAttempts", spec.Value{Form: spec.Count, Count: 4})
	_ = s.Put("waitDuration", spec.Value{Form: spec.Duration, Duration: 200 * time.Millisecond})
	_ = s.Put("backoff", spec.Value{Form: spec.Factor, Number: 2})
	_ = s.Put("maxWait", spec.Value{Form: spec.Duration, Duration: time.Minute})
	_ = s.Put("jitter", spec.Value{Word: "full"})
	_ = s.Put("budget", spec.Value{Form: spec.Fraction, Number: 0.1})
	_ = s.Finish()
	return spec.Policy{s}
}

// lines are the other ready-made policies.
var lines = [...]struct{ name, line string }{
	{"standard", "RETRY(retries:3, waitDuration:1s, backoff:2, maxWait:30s, status:502|503|504)"},
	{"aggressive", "RETRY(retries:5, waitDuration:500ms, backoff:1.5, maxWait:30s, jitter:125ms, status:408|500|502|503|504)"},
	{"conservative", "RETRY(retries:2, waitDuration:5s, backoff:2, maxWait:1m, status:502|503|504)"},
	{"rate-limit-aware", "RETRY(retries:5, waitDuration:2s, backoff:2, maxWait:2m, jitter:500ms, status:429|502|503|504)"},
}

// PresetNames lists the ready-made policies.
func PresetNames() []string {
	names := []string{"default"}
	for _, preset := range lines {
		names = append(names, preset.name)
	}
	return names
}

// Preset returns a ready-made policy by its name.
func Preset(name string) (spec.Policy, error) {
	if spec.Fold(name) == "default" {
		return Default(), nil
	}
	for _, preset := range lines {
		if spec.Fold(preset.name) == spec.Fold(name) {
			steps, _ := Parse(preset.line)
			return steps, nil
		}
	}
	return nil, errors.New("unknown preset " + spec.Quote(name) + spec.SuggestOrList(name, PresetNames()))
}
