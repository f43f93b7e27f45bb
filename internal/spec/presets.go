package spec

import "errors"

// DefaultLine is the policy used when none is given.
const DefaultLine = "RETRY(4, waitDuration:200ms, backoff:2, maxWait:1m, jitter:full, budget:10%)"

// Presets lists the ready-made policies.
var Presets = []struct{ Name, Line string }{
	{"default", DefaultLine},
	{"standard", "RETRY(retries:3, waitDuration:1s, backoff:2, maxWait:30s, status:502|503|504)"},
	{"aggressive", "RETRY(retries:5, waitDuration:500ms, backoff:1.5, maxWait:30s, jitter:125ms, status:408|500|502|503|504)"},
	{"conservative", "RETRY(retries:2, waitDuration:5s, backoff:2, maxWait:1m, status:502|503|504)"},
	{"rate-limit-aware", "RETRY(retries:5, waitDuration:2s, backoff:2, maxWait:2m, jitter:500ms, status:429|502|503|504)"},
}

// PresetLine returns the line of the named preset.
func PresetLine(name string) (string, bool) {
	for _, p := range Presets {
		if Fold(p.Name) == Fold(name) {
			return p.Line, true
		}
	}
	return "", false
}

// PresetNames lists the presets by name.
func PresetNames() []string {
	var names []string
	for _, p := range Presets {
		names = append(names, p.Name)
	}
	return names
}

// UnknownPreset is the error for a name that PresetLine does not know.
func UnknownPreset(name string) error {
	return errors.New("unknown preset " + Quote(name) + SuggestOrList(name, PresetNames()))
}
