package spec

import (
	"strconv"
	"strings"
	"unicode"
)

// A Language is the steps that a line may name.
type Language struct {
	Kinds   []*Kind
	Presets []string // which are no steps, but are mistaken for them
}

// Parse reads a policy line.
func (l Language) Parse(line string) (Policy, *Error) {
	if len(line) > MaxLine {
		return nil, &Error{At: MaxLine, Message: "the policy is longer than the limit of " + strconv.Itoa(MaxLine) + " bytes"}
	}
	p := parser{Language: l, text: line}
	var policy Policy
	for {
		if p.skipSpace(); len(policy) == MaxSteps {
			return nil, p.fail("the policy has more than the limit of " + strconv.Itoa(MaxSteps) + " steps")
		}
		step, err := p.step()
		if err != nil {
			return nil, err
		}
		policy = append(policy, step)
		if p.skipSpace(); p.at == len(line) {
			return policy.Checked()
		}
		if !p.take('>') {
			return nil, p.expected(`">" before the next step`)
		}
	}
}

type parser struct {
	Language
	text string
	at   int
}

func (p *parser) step() (*Step, *Error) {
	s := &Step{At: p.at}
	name := p.until("(>),|")
	if name == "" {
		return nil, p.expected("a step such as RETRY(3)")
	}
	if cut := strings.IndexFunc(name, unicode.IsSpace); cut >= 0 {
		name, p.at = name[:cut], s.At+cut
	}
	s.Kind = p.Kind(name)
	if s.Kind == nil {
		return nil, &Error{At: s.At, Message: "unknown step " + Quote(name) + p.hint(name)}
	}
	if p.take('(') && !p.take(')') {
		for first := true; first || p.take(','); first = false {
			if err := p.argument(s, first); err != nil {
				return nil, err
			}
		}
		if !p.take(')') {
			return nil, p.expected(`")" to close ` + s.Kind.String())
		}
	}
	return s, s.Finish()
}

// Kind finds a kind by its name or alias, in any case. It returns nil if there is none.
func (l Language) Kind(name string) *Kind {
	for _, k := range l.Kinds {
		if sameName(name, k.Name) || k.Alias != "" && sameName(name, k.Alias) {
			return k
		}
	}
	return nil
}

func (l Language) hint(name string) string {
	for _, preset := range l.Presets {
		if Fold(preset) == Fold(name) {
			return "; that is the name of a preset, not a line"
		}
	}
	if advice := adviceFor(foreignSteps, "", name); advice != "" {
		return advice
	}
	var names []string
	for _, k := range l.Kinds {
		names = append(names, k.Name)
		if k.Alias != "" {
			names = append(names, k.Alias)
		}
	}
	return SuggestOrList(name, names)
}

func (p *parser) argument(s *Step, first bool) *Error {
	const ends = ":=,()>"
	p.skipSpace()
	nameAt := p.at
	name := p.until(ends)
	switch {
	case len(s.Kind.Keys) == 0:
		return &Error{At: nameAt, Message: s.Kind.Name + " takes no arguments"}
	case name == "":
		return p.expected("an argument")
	case p.take('='):
		p.at--
		return p.fail(`write ":" between a key and its value, not "="`)
	case p.take(':'):
	case first && s.Kind.Key(name) == nil:
		return s.Set(s.Kind.Keys[0].Name, name, nameAt, nameAt)
	case s.Kind.Key(name) != nil:
		return s.Set(name, "", nameAt, p.at)
	default:
		hint := "; only the first argument may go without one"
		if last := s.Args[len(s.Args)-1]; last.List != nil {
			hint = `; the items of a list are joined by "|"`
		}
		return &Error{At: nameAt, Message: Quote(name) + " has no key" + hint}
	}
	p.skipSpace()
	valueAt := p.at
	value := p.until(ends)
	if p.take(':') {
		p.at = valueAt + strings.LastIndexFunc(value, unicode.IsSpace) + 1
		return p.expected(`"," before the next key`)
	}
	return s.Set(name, value, nameAt, valueAt)
}

// until reads up to the next of the given characters, less the space before it.
func (p *parser) until(ends string) string {
	rest := p.text[p.at:]
	if n := strings.IndexAny(rest, ends); n >= 0 {
		rest = rest[:n]
	}
	rest = strings.TrimRightFunc(rest, unicode.IsSpace)
	p.at += len(rest)
	return rest
}

func (p *parser) skipSpace() {
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace))
}

// take skips space, and then c if that comes next.
func (p *parser) take(c byte) bool {
	if p.skipSpace(); p.at == len(p.text) || p.text[p.at] != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) fail(message string) *Error { return &Error{At: p.at, Message: message} }

func (p *parser) expected(what string) *Error {
	if p.at == len(p.text) {
		return p.fail("expected " + what + ", but the policy ends here")
	}
	return p.fail("expected " + what + ", but found " + Quote(p.text[p.at:]))
}
