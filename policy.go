package rebound

import (
	"fmt"
	"strconv"

	"github.com/rebound-go/rebound/internal/spec"
)

// A Policy is a list of steps and the state that they keep. It is safe for
// concurrent use and needs no Close. Make it once and share it: a breaker or a
// budget learns only from the calls that pass through it.
type Policy struct {
	family *family
	opts   *options
	key    Key
}

// Parse builds a policy from a line such as "TIMEOUT(3s) > RETRY(3) > CB(50%)".
// A mistake in the line gives a [*ParseError].
func Parse(line string, opts ...Option) (*Policy, error) {
	steps, err := parse(line)
	if err != nil {
		return nil, err
	}
	return build(steps, opts)
}

// MustParse is Parse for lines known to be right. It panics on an error.
func MustParse(line string, opts ...Option) *Policy {
	p, err := Parse(line, opts...)
	if err != nil {
		panic(err)
	}
	return p
}

// Default returns a new policy that suits most calls:
//
//	RETRY(4, waitDuration:200ms, backoff:2, maxWait:1m, jitter:full, budget:10%)
//
// It panics on an invalid option.
func Default(opts ...Option) *Policy { return MustParse(spec.DefaultLine, opts...) }

// Preset returns a new policy by name: "default", "standard", "aggressive",
// "conservative" or "rate-limit-aware".
func Preset(name string, opts ...Option) (*Policy, error) {
	line, ok := spec.PresetLine(name)
	if !ok {
		return nil, fmt.Errorf("rebound: %w", spec.UnknownPreset(name))
	}
	return Parse(line, opts...)
}

func build(steps spec.Policy, opts []Option) (*Policy, error) {
	o, err := newOptions(opts)
	if err != nil {
		return nil, err
	}
	p := &Policy{family: &family{maxKeys: defaultMaxKeys}, opts: o}
	_ = p.family.join(o) // a new family takes any options
	if _, err := p.family.define(steps, &o.world); err != nil {
		return nil, err
	}
	return p, nil
}

// String returns the policy as a line, with the keys that were given in one
// canonical spelling. The line parses to the same policy.
func (p *Policy) String() string { return p.family.current().Steps.String() }

// Name returns the name given by [WithName].
func (p *Policy) Name() string { return p.opts.name }

// A ParseError is a mistake in a policy line.
type ParseError struct {
	Line, Column int // from 1; the column counts characters
	Message      string
}

func (e *ParseError) Error() string {
	place := "column " + strconv.Itoa(e.Column)
	if e.Line > 1 {
		place = "line " + strconv.Itoa(e.Line) + ", " + place
	}
	return "rebound: " + place + ": " + e.Message
}

func parse(text string) (spec.Policy, error) {
	steps, err := spec.Parse(text)
	if err != nil {
		line, column := spec.Position(text, err.At)
		return nil, &ParseError{line, column, err.Message}
	}
	return steps, nil
}
