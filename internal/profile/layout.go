package profile

import (
	"slices"

	"github.com/rebound-go/rebound/internal/spec"
)

// A section is a key of a profile that holds a whole step: a set of that step's
// keys, or the value of its first. RETRY has none, since its keys are the profile's.
type section struct {
	name string
	kind spec.Kind
	help string
}

var sections = []section{
	{"deadline", spec.Deadline, "Bounds the whole call, waits included."},
	{"timeout", spec.Timeout, "Limits each attempt."},
	{"circuitBreaker", spec.CB, "Stops calling something that keeps failing."},
	{"hedge", spec.Hedge, "Starts a further attempt when one is slow."},
	{"limit", spec.Limit, "Holds attempts to a rate."},
	{"bulkhead", spec.Bulkhead, "Bounds how many attempts run at once."},
}

// The modes.
const (
	retryFirst = "RETRY_FIRST"
	cbFirst    = "CB_FIRST"
	pipeline   = "PIPELINE"
)

var modes = []string{retryFirst, cbFirst, pipeline}

// order returns the steps of a mode, outermost first.
func order(mode string) []spec.Kind {
	kinds := slices.Clone(spec.UsualOrder[:])
	if mode == cbFirst {
		retry, cb := slices.Index(kinds, spec.Retry), slices.Index(kinds, spec.CB)
		kinds[retry], kinds[cb] = spec.CB, spec.Retry
	}
	return kinds
}

// spellings lists the names that a profile accepts for a key.
func spellings(key *spec.Key) []string {
	return slices.DeleteFunc([]string{key.Name, key.Alias, key.Long}, func(name string) bool { return name == "" })
}

// canonical maps each folded spelling to its key's name, for each kind of step.
var canonical = func() map[spec.Kind]map[string]string {
	all := map[spec.Kind]map[string]string{}
	for _, key := range spec.Keys {
		if all[key.Step] == nil {
			all[key.Step] = map[string]string{}
		}
		for _, name := range spellings(&key) {
			all[key.Step][spec.Fold(name)] = key.Name
		}
	}
	return all
}()

// canonicalKey returns the name of the step's key that is meant, or what was
// written if there is none.
func canonicalKey(kind spec.Kind, written string) string {
	if name, ok := canonical[kind][spec.Fold(written)]; ok {
		return name
	}
	return written
}

var ownKeys = func() []string {
	names := []string{"mode", "pipeline"}
	for _, s := range sections {
		names = append(names, s.name)
	}
	return names
}()

func canonicalProfileKey(written string) string {
	folded := spec.Fold(written)
	if i := slices.IndexFunc(ownKeys, func(name string) bool { return spec.Fold(name) == folded }); i >= 0 {
		return ownKeys[i]
	}
	return canonicalKey(spec.Retry, written)
}

func isProfileKey(name string) bool {
	return slices.Contains(ownKeys, name) || spec.Retry.Key(name) != nil
}

func sectionNamed(name string) *section {
	if i := slices.IndexFunc(sections, func(s section) bool { return s.name == name }); i >= 0 {
		return &sections[i]
	}
	return nil
}

// sectionWithKey returns the section in which a key belongs, if there is one.
func sectionWithKey(written string) *section {
	for i, s := range sections {
		if _, ok := canonical[s.kind][spec.Fold(written)]; ok {
			return &sections[i]
		}
	}
	return nil
}

func allSpellings(kind spec.Kind) []string {
	var names []string
	for _, key := range kind.Keys() {
		names = append(names, spellings(&key)...)
	}
	return names
}
