// Package profile turns a YAML file of named profiles into lists of steps.
package profile

import (
	"fmt"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/route"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// A Profile is a named policy, or the mistake that keeps it from being one.
type Profile struct {
	Name  string
	Steps spec.Policy
	// Place turns the At of a step, an argument or Invalid into a place in the file.
	Place func(at int) yamlfile.Place

	// Match has the patterns of the requests that it is for.
	Match []*route.Pattern
	// Ignore lists the findings that check is to pass over. Only check knows which codes there are.
	Ignore []Ignored

	Err     error       // a *yamlfile.Error
	Invalid *spec.Error // what Err came from, if it is about the policy and not the layout
}

// Ignored is the code of a finding, and where it was written.
type Ignored struct {
	Code  string
	Place yamlfile.Place
}

// A Set is the profiles of a file, in order.
type Set struct {
	File     string
	Profiles []*Profile
	byName   map[string]*Profile
}

// Parse reads a file in which every profile is valid. Its lines may also name the custom kinds.
func Parse(name string, data []byte, custom ...*spec.Kind) (*Set, error) {
	set, err := ParseAll(name, data, custom...)
	if err == nil {
		err = set.Err()
	}
	if err != nil {
		return nil, err
	}
	return set, nil
}

// Err returns the first profile's mistake, if any has one.
func (s *Set) Err() error {
	for i, p := range s.Profiles {
		// A profile looks empty if its keys are indented with no-break spaces.
		next := s.Profiles[min(i+1, len(s.Profiles)-1)]
		if p.Err != nil && (next == p || next.Err == nil || !strings.HasPrefix(next.Name, "\u00a0")) {
			return p.Err
		}
	}
	return nil
}

// ParseAll reads a file, and leaves each profile's mistake in its Err.
func ParseAll(name string, data []byte, custom ...*spec.Kind) (*Set, error) {
	file, err := yamlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	return Read(file, file.Root, custom...)
}

// Read is ParseAll for the profiles under one node of a file.
func Read(file *yamlfile.File, node *yamlfile.Node, custom ...*spec.Kind) (*Set, error) {
	if !yamlfile.IsMapping(node) {
		return nil, file.Errorf(node, `this must map names to profiles, as in "orders: RETRY(3)"`)
	}
	entries, err := file.Entries(node, strings.ToLower)
	if err != nil {
		return nil, err
	}
	set := &Set{File: file.Name, byName: map[string]*Profile{}}
	r := &reader{File: file, language: builtin.Language(custom...), lines: map[*yamlfile.Node]*Profile{}}
	for _, e := range entries {
		if e.HoldsAnchor() || e.Name == "$schema" {
			continue
		}
		p := r.profile(e)
		if p.Name = e.Key.Value; mayBeMisplaced(e, p.Err) {
			r.explainLayout(e, &p)
		}
		set.Profiles, set.byName[e.Name] = append(set.Profiles, &p), &p
	}
	if len(set.Profiles) == 0 {
		return nil, file.Errorf(node, `the file has no profile; add one, as in "orders: RETRY(3)"`)
	}
	return set, nil
}

// mayBeMisplaced reports whether a top-level key may not have been meant as a profile's name.
func mayBeMisplaced(e yamlfile.Entry, mistake error) bool {
	switch spec.Fold(e.Name) {
	case "circuitbreaker": // these two would pass for profiles if they lost their indentation
		return true
	case "pipeline":
		return !yamlfile.IsMapping(e.Value)
	}
	return mistake != nil && !strings.Contains(e.Value.Value, "(")
}

// explainLayout replaces the error of a top-level key that was not meant as a profile.
func (r *reader) explainLayout(e yamlfile.Entry, p *Profile) {
	switch name := spec.Fold(e.Name); {
	case name == "retrykit" || name == "profiles":
		p.Invalid, p.Err = nil, r.Errorf(e.Key, `profiles stand at the top of the file; remove "retrykit:" and "profiles:", and unindent the rest. `+
			`If this file is from RetryKit, note that TIMEOUT here limits each attempt: to bound the whole call, use DEADLINE`)
	case strings.HasPrefix(e.Key.Value, "\u00a0"):
		p.Invalid, p.Err = nil, r.Errorf(e.Key, "this line is indented with no-break spaces, as pasted text can be; use plain spaces")
	case yamlfile.IsScalar(e.Value) && isProfileKey(canonicalProfileKey(strings.Split(e.Value.Value, ":")[0])):
		p.Invalid, p.Err = nil, r.Errorf(e.Value, `YAML reads this as one word; put a space after the ":"`)
	case isProfileKey(canonicalProfileKey(name)) || sectionWithKey(name) != nil:
		p.Invalid, p.Err = nil, r.Errorf(e.Key, "%s is a key of a profile, but stands where a profile's name should; indent it under one",
			spec.Quote(e.Key.Value))
	}
}

// Names lists the profiles.
func (s *Set) Names() []string {
	names := make([]string, len(s.Profiles))
	for i, p := range s.Profiles {
		names[i] = p.Name
	}
	return names
}

// Find returns the named profile. Case is ignored.
func (s *Set) Find(name string) (*Profile, error) {
	if p := s.byName[strings.ToLower(name)]; p != nil {
		return p, nil
	}
	hint := spec.Suggest(name, s.Names())
	if hint == "" {
		hint = "; " + s.Choices()
	}
	return nil, fmt.Errorf("%s: no profile named %s%s", s.File, spec.Quote(name), hint)
}

// Choices names the first few profiles, for a message.
func (s *Set) Choices() string {
	const most = 10
	var names []string
	for _, p := range s.Profiles[:min(len(s.Profiles), most)] {
		names = append(names, spec.Quote(p.Name))
	}
	if more := len(s.Profiles) - most; more > 0 {
		names = append(names, fmt.Sprintf("%d more", more))
	}
	return "it has " + strings.Join(names, ", ")
}
