package rebound

import (
	"fmt"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/spec"
)

// A Policy is a list of steps and the state that they keep. It is safe for
// concurrent use and needs no Close. Make it once and share it: a breaker or a
// budget learns only from the calls that pass through it.
type Policy engine.Policy

// Parse builds a policy from a line such as "TIMEOUT(3s) > RETRY(3) > CB(50%)".
// A mistake in the line gives a [*ParseError].
func Parse(line string, opts ...Option) (*Policy, error) {
	options := engine.Apply(opts)
	steps, err := parse(line, options.Language)
	if err != nil {
		return nil, err
	}
	return build(steps, options)
}

// MustParse is Parse for lines known to be right. It panics on an error.
func MustParse(line string, opts ...Option) *Policy { return must(Parse(line, opts...)) }

// Default returns a new policy that suits most calls:
//
//	RETRY(4, waitDuration:200ms, backoff:2, maxWait:1m, jitter:full, budget:10%)
//
// It panics on an invalid option.
func Default(opts ...Option) *Policy { return must(build(builtin.Default(), engine.Apply(opts))) }

// Preset returns a new policy by name: "default", "standard", "aggressive",
// "conservative" or "rate-limit-aware".
func Preset(name string, opts ...Option) (*Policy, error) {
	steps, err := builtin.Preset(name)
	if err != nil {
		return nil, fmt.Errorf("rebound: %w", err)
	}
	return build(steps, engine.Apply(opts))
}

func parse(line string, languageOf func() (spec.Language, error)) (spec.Policy, error) {
	language, err := languageOf()
	if err != nil {
		return nil, err
	}
	steps, mistake := language.Parse(line)
	if mistake != nil {
		number, column := spec.Position(line, mistake.At)
		return nil, &ParseError{number, column, mistake.Message}
	}
	return steps, nil
}

func build(steps spec.Policy, options engine.Options) (*Policy, error) {
	p, err := engine.New(steps, options)
	return (*Policy)(p), err
}

func must(p *Policy, err error) *Policy {
	if err != nil {
		panic(err)
	}
	return p
}

func (p *Policy) engine() *engine.Policy { return (*engine.Policy)(p) }

// For returns the policy under a key: the same definition, with a breaker, limiter,
// bulkhead and budget of its own. It is a name and not a copy, so it is cheap, equal keys
// share their state, and Update on any of them changes them all. Keys form a
// path: p.For("eu").For("tenant-7") lies beneath p.For("eu").
//
// A key whose state is as good as new may be forgotten to make room: see [WithMaxKeys]. Past
// that cap, new keys share one state and skip the breaker.
func (p *Policy) For(key string) *Policy { return (*Policy)(p.engine().For(key)) }

// Update replaces the definition, for the policy and all its keys. On an error
// nothing changes.
//
// Steps keep their state, with the new settings applied: an open breaker stays
// open. Unchanged steps are matched first, and the rest by kind and order.
// Running calls finish on the old definition, except that RETRY(forever) takes up
// the new one at its next attempt.
func (p *Policy) Update(line string) error {
	steps, err := parse(line, p.engine().Language)
	if err != nil {
		return err
	}
	announce, err := p.engine().Define(steps)
	announce()
	return err
}

// String returns the policy as a line, with the keys that were given in one
// canonical spelling. The line parses to the same policy.
func (p *Policy) String() string { return p.engine().Steps().String() }

// Name returns the name given by [WithName].
func (p *Policy) Name() string { return p.engine().Name() }

// Engine is for those who write an adapter. See package driver.
func (p *Policy) Engine() driver.Engine { return p.engine() }
