package profile

import (
	"errors"
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

type reader struct {
	*yamlfile.File
	language spec.Language
	lines    map[*yamlfile.Node]*Profile // so that aliases of one line share one parse
	nodes    []*yamlfile.Node            // what the At of a step made from keys refers to
	claims   []claim                     // the patterns so far
}

func (r *reader) profile(e yamlfile.Entry) Profile {
	if yamlfile.IsScalar(e.Value) && !yamlfile.IsNull(e.Value) {
		return r.line(e.Value)
	}
	p := Profile{Place: func(at int) yamlfile.Place { return r.Place(r.nodes[at]) }}
	if !yamlfile.IsMapping(e.Value) || len(e.Value.Content) == 0 {
		p.Err = r.Errorf(e.Key, "profile %s needs a policy line, such as RETRY(3), or keys indented under it", spec.Quote(e.Key.Value))
		return p
	}
	entries, err := r.Entries(e.Value, canonicalProfileKey)
	var mode string
	var line *yamlfile.Node
	entries, ignore := takeList(entries, "ignore")
	entries, match := takeList(entries, "match")
	if err == nil {
		p.Ignore, err = r.codes(ignore)
	}
	if err == nil {
		p.Match, err = r.patterns(e.Key.Value, match)
	}
	if err == nil {
		mode, line, err = r.mode(entries)
	}
	if err == nil && line != nil {
		piped := r.line(line)
		piped.Ignore, piped.Match = p.Ignore, p.Match
		return piped
	}
	if err == nil {
		p.Steps, err = r.steps(e.Key, entries, mode)
	}
	return p.failed(err)
}

// takeList takes a key out of a profile's entries, and returns its items. A single value is a list of one.
func takeList(entries []yamlfile.Entry, key string) (rest []yamlfile.Entry, items []*yamlfile.Node) {
	at := slices.IndexFunc(entries, func(e yamlfile.Entry) bool { return e.Name == key })
	if at < 0 {
		return entries, nil
	}
	if value := entries[at].Value; yamlfile.IsList(value) {
		for _, item := range value.Content {
			items = append(items, yamlfile.Resolve(item))
		}
	} else {
		items = append(items, value)
	}
	return slices.Delete(entries, at, at+1), items
}

// codes reads the items of the key ignore. Each may hold several, with commas between them.
func (r *reader) codes(items []*yamlfile.Node) (codes []Ignored, _ error) {
	for _, item := range items {
		if !yamlfile.IsScalar(item) || yamlfile.IsNull(item) {
			return nil, r.Errorf(item, "ignore must list the codes of findings, as in [no-jitter]")
		}
		for code := range strings.SplitSeq(item.Value, ",") {
			codes = append(codes, Ignored{strings.TrimSpace(code), r.Place(item)})
		}
	}
	return codes, nil
}

// failed records an error, and gives one from package spec its place.
func (p Profile) failed(err error) Profile {
	p.Err = err
	if invalid, ok := errors.AsType[*spec.Error](err); ok {
		p.Invalid, p.Err = invalid, &yamlfile.Error{Place: p.Place(invalid.At), Message: invalid.Message}
	}
	return p
}

func (r *reader) line(node *yamlfile.Node) Profile {
	if r.lines[node] == nil {
		p := Profile{Place: func(at int) yamlfile.Place { return r.PlaceIn(node, at) }}
		var invalid *spec.Error
		if p.Steps, invalid = r.language.Parse(node.Value); invalid != nil {
			p = p.failed(invalid)
		}
		r.lines[node] = &p
	}
	return *r.lines[node]
}

// mode returns the mode that was given, if any, and the pipeline if there is one.
func (r *reader) mode(entries []yamlfile.Entry) (mode string, line *yamlfile.Node, err error) {
	var modeAt, other *yamlfile.Node
	for _, e := range entries {
		switch {
		case !isProfileKey(e.Name):
			return "", nil, r.unknownProfileKey(e)
		case e.Name != "mode" && e.Name != "pipeline":
			other = e.Key
		case !yamlfile.IsScalar(e.Value) || yamlfile.IsNull(e.Value):
			return "", nil, r.Errorf(e.Key, "%s needs a single value on its line", e.Name)
		case e.Name == "pipeline":
			line = e.Value
		default:
			i := slices.IndexFunc(modes, func(m string) bool { return spec.Fold(m) == spec.Fold(e.Value.Value) })
			if i < 0 {
				return "", nil, r.Errorf(e.Value, "unknown mode %s%s", spec.Quote(e.Value.Value), spec.SuggestOrList(e.Value.Value, modes))
			}
			mode, modeAt = modes[i], e.Value
		}
	}
	switch {
	case line == nil && mode == pipeline:
		err = r.Errorf(modeAt, `mode PIPELINE needs a line, as in pipeline: "RETRY(3) > CB(50%%)"`)
	case line != nil && mode != "" && mode != pipeline:
		err = r.Errorf(modeAt, "mode %s contradicts pipeline; remove the mode, or make it PIPELINE", mode)
	case line != nil && other != nil:
		err = r.Errorf(other, "%s would be ignored, since pipeline is the whole policy; move it into the line", other.Value)
	}
	return mode, line, err
}

func (r *reader) unknownProfileKey(e yamlfile.Entry) error {
	written := spec.Quote(e.Key.Value)
	if s := sectionWithKey(e.Name); s != nil {
		hint := ""
		if spec.Fold(e.Name) == "wait" {
			hint = ", or write waitDuration for the wait between attempts"
		}
		return r.Errorf(e.Key, "%s belongs under %s; indent it there%s", written, s.Section, hint)
	}
	if spec.Fold(e.Name) == "retry" {
		return r.Errorf(e.Key, "RETRY's keys stand directly in the profile; remove %s, and unindent them", written)
	}
	hint := builtin.Retry.KeyHint(e.Name, append(allSpellings(builtin.Retry), ownKeys...))
	if yamlfile.IsMapping(e.Value) && strings.HasPrefix(hint, "; use ") {
		hint = "; if it is a profile of its own, unindent it"
	}
	return r.Errorf(e.Key, "a profile has no key %s%s", written, hint)
}

// at returns the number under which a node's place can be found again.
func (r *reader) at(n *yamlfile.Node) int {
	r.nodes = append(r.nodes, n)
	return len(r.nodes) - 1
}

func (r *reader) steps(name *yamlfile.Node, entries []yamlfile.Entry, mode string) (spec.Policy, error) {
	byKind := map[*spec.Kind]*spec.Step{}
	for _, e := range entries {
		var err error
		if s := sectionNamed(e.Name); s != nil {
			byKind[s], err = r.section(s, e)
		} else {
			if byKind[builtin.Retry] == nil {
				byKind[builtin.Retry] = &spec.Step{Kind: builtin.Retry, At: r.at(e.Key)}
			}
			if e.Name != "mode" {
				err = r.set(byKind[builtin.Retry], e)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	var steps spec.Policy
	for _, kind := range order(mode) {
		if step := byKind[kind]; step != nil {
			if err := step.Finish(); err != nil {
				return nil, err
			}
			steps = append(steps, step)
		}
	}
	if steps == nil {
		return nil, r.Errorf(name, "profile %s has no step; for one that does nothing, write RETRY(1)", spec.Quote(name.Value))
	}
	return steps, nil
}

// section returns nil for "none", which removes a step that a merge brought in.
func (r *reader) section(s *spec.Kind, e yamlfile.Entry) (*spec.Step, error) {
	step := &spec.Step{Kind: s, At: r.at(e.Key)}
	switch first := &s.Keys[0]; {
	case yamlfile.IsNull(e.Value):
		return nil, r.Errorf(e.Key, "%s is empty; give it a value such as %s, indent its keys under it, or remove it", e.Key.Value, first.Example)
	case yamlfile.IsScalar(e.Value) && slices.Contains([]string{"none", "false", "off"}, strings.ToLower(e.Value.Value)):
		return nil, nil
	case !yamlfile.IsMapping(e.Value):
		return step, r.set(step, yamlfile.Entry{Name: first.Name, Key: e.Key, Value: e.Value})
	}
	entries, err := r.Entries(e.Value, func(written string) string { return canonicalKey(s, written) })
	if err != nil {
		return nil, err
	}
	for _, inner := range entries {
		switch written := spec.Quote(inner.Key.Value); {
		case s.Key(inner.Name) != nil:
			err = r.set(step, inner)
		case isProfileKey(canonicalProfileKey(inner.Name)):
			err = r.Errorf(inner.Key, "%s belongs to the profile and not to %s; unindent it, or use one of %s's own: %s",
				written, s.Section, s.Section, spec.JoinOr(s.Names()))
		default:
			err = r.Errorf(inner.Key, "%s has no key %s%s", s.Section, written, s.KeyHint(inner.Name, allSpellings(s)))
		}
		if err != nil {
			return nil, err
		}
	}
	return step, nil
}

func (r *reader) set(step *spec.Step, e yamlfile.Entry) error {
	key, text := step.Kind.Key(e.Name), e.Value.Value
	list := key.Form&spec.Lists != 0
	switch {
	case yamlfile.IsNull(e.Value):
		return r.Errorf(e.Key, "%s has no value; write, say, %s, or remove it", e.Key.Value, key.Example)
	case yamlfile.IsScalar(e.Value) && list:
		text = strings.ReplaceAll(text, ",", "|")
	case yamlfile.IsList(e.Value) && list:
		items := []string{}
		for _, item := range e.Value.Content {
			items = append(items, yamlfile.Resolve(item).Value)
		}
		if text = strings.Join(items, "|"); len(items) == 0 {
			text = "none"
		}
	case !yamlfile.IsScalar(e.Value):
		return r.Errorf(e.Value, "%s must be %s, such as %s", e.Key.Value, key.Accepts(), key.Example)
	}
	if err := step.Set(e.Name, text, r.at(e.Key), r.at(e.Value)); err != nil {
		// Name the key as the file does.
		err.Message = strings.Replace(err.Message, step.Kind.String()+"'s "+key.Name, e.Key.Value, 1)
		return err
	}
	return nil
}
