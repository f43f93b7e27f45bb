package profile

import (
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
)

// sections are the kinds that a key of a profile holds whole: as a set of that step's keys, or as the
// value of its first. RETRY is not one, since its keys are the profile's.
var sections = slices.DeleteFunc(builtin.Kinds(), func(kind *spec.Kind) bool { return kind.Section == "" })

// The modes.
const (
	retryFirst = "RETRY_FIRST"
	cbFirst    = "CB_FIRST"
	pipeline   = "PIPELINE"
)

var modes = []string{retryFirst, cbFirst, pipeline}

// order returns the steps of a mode, outermost first.
func order(mode string) []*spec.Kind {
	kinds := builtin.Kinds()
	if mode == cbFirst {
		retry, cb := slices.Index(kinds, builtin.Retry), slices.Index(kinds, builtin.CB)
		kinds[retry], kinds[cb] = builtin.CB, builtin.Retry
	}
	return kinds
}

// spellings lists the names that a profile accepts for a key.
func spellings(key *spec.Key) []string {
	return slices.DeleteFunc(append([]string{key.Name, key.Alias}, strings.Split(key.Long, "|")...), func(name string) bool { return name == "" })
}

// canonical maps each folded spelling to its key's name, for each kind of step.
var canonical = func() map[*spec.Kind]map[string]string {
	all := map[*spec.Kind]map[string]string{}
	for _, kind := range builtin.Kinds() {
		all[kind] = map[string]string{}
		for _, key := range kind.Keys {
			for _, name := range spellings(&key) {
				all[kind][spec.Fold(name)] = key.Name
			}
		}
	}
	return all
}()

// canonicalKey returns the name of the step's key that is meant, or what was
// written if there is none.
func canonicalKey(kind *spec.Kind, written string) string {
	if name, ok := canonical[kind][spec.Fold(written)]; ok {
		return name
	}
	return written
}

var ownKeys = func() []string {
	names := []string{"mode", "pipeline", "ignore", "match"}
	for _, s := range sections {
		names = append(names, s.Section)
	}
	return names
}()

func canonicalProfileKey(written string) string {
	folded := spec.Fold(written)
	if i := slices.IndexFunc(ownKeys, func(name string) bool { return spec.Fold(name) == folded }); i >= 0 {
		return ownKeys[i]
	}
	return canonicalKey(builtin.Retry, written)
}

func isProfileKey(name string) bool {
	return slices.Contains(ownKeys, name) || builtin.Retry.Key(name) != nil
}

func sectionNamed(name string) *spec.Kind {
	if i := slices.IndexFunc(sections, func(s *spec.Kind) bool { return s.Section == name }); i >= 0 {
		return sections[i]
	}
	return nil
}

// sectionWithKey returns the section in which a key belongs, if there is one.
func sectionWithKey(written string) *spec.Kind {
	for i, s := range sections {
		if _, ok := canonical[s][spec.Fold(written)]; ok {
			return sections[i]
		}
	}
	return nil
}

func allSpellings(kind *spec.Kind) []string {
	var names []string
	for _, key := range kind.Keys {
		names = append(names, spellings(&key)...)
	}
	return names
}
