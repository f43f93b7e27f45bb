package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/event"
	"github.com/rebound-go/rebound/internal/seam"
	"github.com/rebound-go/rebound/internal/spec"
)

// A Policy is a key in a family, with the options of whoever holds it. A *rebound.Policy converts to one, and back.
type Policy struct {
	holder  *holder
	key     event.Key
	acquire acquirer // nil for the policy itself
}

// An acquirer is (*family).acquire, linked on demand.
type acquirer func(f *family, key event.Key, maxKeys int) *keyState

// A holder is one set of options on a family. A profile has one for each time that it was asked for.
type holder struct {
	Options
	family *family
}

// Options are what a policy's line cannot say. A rebound.Option sets them.
type Options struct {
	Name      string
	Observers []Observer
	OnRetry   []func(event.Event)
	Binders   []func(*Policy) Observer // each makes a further observer, once the policy exists
	RetryIf   []func(error) bool
	RetryOn   []func(error) bool
	FailureIf func(error) bool
	MaxKeys   int
	Chance    seam.Chance

	// These belong to the family, and so serve all of its holders.
	Store   Store
	Custom  func() ([]*spec.Kind, error) // the users' own steps; linked on demand
	Virtual seam.Virtual
}

// An Observer is given every event.
type Observer = func(context.Context, event.Event)

// DefaultMaxKeys is the default of Options.MaxKeys.
const DefaultMaxKeys = 100_000

// Apply returns the options that a list of them sets.
func Apply[O ~func(*Options)](list []O) Options {
	opts := Options{MaxKeys: DefaultMaxKeys}
	for _, apply := range list {
		if apply != nil {
			apply(&opts)
		}
	}
	return opts
}

// UseSteps adds users' own steps to the options.
func (o *Options) UseSteps(steps []driver.Step) {
	earlier := o.Custom
	o.Custom = func() (kinds []*spec.Kind, err error) {
		if earlier != nil {
			kinds, err = earlier()
		}
		if err != nil {
			return nil, err
		}
		return builtin.Custom(kinds, steps)
	}
}

// Language returns the language that the options let a line use.
func (o *Options) Language() (spec.Language, error) {
	if o.Custom == nil {
		return builtin.Language(), nil
	}
	kinds, err := o.Custom()
	return builtin.Language(kinds...), err
}

var errMaxKeys = errors.New("rebound: WithMaxKeys needs a number of at least 1")

// New returns a policy with a family of its own.
func New(steps spec.Policy, opts Options) (*Policy, error) {
	if opts.MaxKeys < 1 {
		return nil, errMaxKeys
	}
	f := &family{store: opts.Store}
	f.world.Virtual = opts.Virtual
	f.founder = &holder{opts, f}
	if err := f.canRun(steps); err != nil {
		return nil, err
	}
	f.root.plan.Store(f.newPlan(&f.root, newDefinition(steps, make([]*identity, len(steps))), f.equip))
	return (&Policy{holder: f.founder}).bind(), nil
}

func (p *Policy) bind() *Policy {
	for _, binder := range p.holder.Binders {
		p.holder.Observers = append(p.holder.Observers, binder(p))
	}
	return p
}

var forNil struct {
	once   sync.Once
	policy *Policy
}

// ForNil returns the policy that serves every call with a nil one. It is the default without its
// budget, which one call alone could never empty, and which unrelated calls must not share.
func ForNil() *Policy {
	forNil.once.Do(func() {
		steps := builtin.Default()
		builtin.RetryOf(steps[0]).Budget = 0
		forNil.policy, _ = New(steps, Options{MaxKeys: DefaultMaxKeys})
	})
	return forNil.policy
}

// With returns a policy with the same definition and state, and with other options.
func (p *Policy) With(opts Options) (*Policy, error) {
	if opts.MaxKeys < 1 {
		return nil, errMaxKeys
	}
	own := (&Policy{&holder{opts, p.holder.family}, p.key, p.acquire}).bind()
	if err := own.holder.family.join(own.holder); err != nil {
		return nil, err
	}
	return own, nil
}

// For returns the policy under a key beneath its own.
func (p *Policy) For(name string) *Policy {
	child := new(Policy)
	child.under(p, name)
	return child
}

// under is apart from For so that For is inlined, and its result can stay on its caller's stack.
//
//go:noinline
func (p *Policy) under(parent *Policy, name string) {
	*p = Policy{parent.holder, event.Child(parent.key, name), (*family).acquire}
}

// Name returns the name in the policy's options.
func (p *Policy) Name() string { return p.holder.Name }

// Steps returns the current definition.
func (p *Policy) Steps() spec.Policy { return p.holder.family.current().steps }

// Language returns the language of the policy's lines.
func (p *Policy) Language() (spec.Language, error) { return p.holder.family.founder.Language() }

// World returns the policy's clock.
func (p *Policy) World() *seam.World { return &p.holder.family.world }

// Report tells the policy's observers of an event.
func (p *Policy) Report(ctx context.Context, e event.Event) {
	reporter{holder: p.holder, ctx: ctx, key: p.key}.report(e)
}

// permits reports whether the filters let err be retried.
func (o *Options) permits(err error) bool {
	for _, allows := range o.RetryIf {
		if !allows(err) {
			return false
		}
	}
	for _, matches := range o.RetryOn {
		if matches(err) {
			return true
		}
	}
	return o.RetryOn == nil
}
