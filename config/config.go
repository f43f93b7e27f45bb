// Package config loads named policies from a YAML or JSON file, and reloads them
// while they run.
//
//	production:
//	  maxAttempts: 3
//	  waitDuration: PT1S
//	  circuitBreaker:
//	    failureRateThreshold: 50
//	search: TIMEOUT(2s) > RETRY(2)
//
// A reload is all or nothing, and steps keep their state across it. A mistake is
// reported with its file, line and column.
package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// Profiles is a file of named policies. It is safe for concurrent use.
type Profiles struct {
	name    string
	open    func() (io.ReadCloser, error)
	onError []func(error)
	steps   []driver.Step

	reloading sync.Mutex // apart from mu, so that parsing holds up no call of Policy

	mu      sync.Mutex
	content []byte // what set was read from
	set     *profile.Set
	live    policies        // those that are asked for, or that have a route
	asked   map[string]bool // by their names, in lower case
	routes  []*routes
}

// policies hold profiles' state, by their names in lower case.
type policies map[string]*rebound.Policy

// An Option adjusts Profiles.
type Option func(*Profiles)

// OnError has f called when Watch meets a file that it cannot apply, once for
// each such state of the file. With no hook, the error goes to slog.Default.
func OnError(f func(error)) Option { return func(p *Profiles) { p.onError = append(p.onError, f) } }

// WithSteps lets the file's policy lines name steps of your own, as rebound.WithSteps does.
func WithSteps(steps ...driver.Step) Option {
	return func(p *Profiles) { p.steps = append(p.steps, steps...) }
}

// An Error is a mistake in a file. Line and Column count from 1, and are zero if
// it concerns the whole file.
type Error struct {
	File         string
	Line, Column int
	Message      string
}

func (e *Error) Error() string {
	return yamlfile.Place{File: e.File, Line: e.Line, Column: e.Column}.String() + ": " + e.Message
}

// Load reads a file of at most 1 MiB. A mistake in it gives an [*Error].
func Load(path string, opts ...Option) (*Profiles, error) {
	absolute, err := filepath.Abs(path) // reloads must survive a change of directory
	if err != nil {
		return nil, err
	}
	return load(path, func() (io.ReadCloser, error) { return os.Open(absolute) }, opts)
}

// LoadFS is Load for a file in a file system, such as an embed.FS.
func LoadFS(fsys fs.FS, name string, opts ...Option) (*Profiles, error) {
	return load(name, func() (io.ReadCloser, error) { return fsys.Open(name) }, opts)
}

// LoadBytes is Load for a file's content. There is then nothing to reload.
func LoadBytes(data []byte, opts ...Option) (*Profiles, error) {
	data = bytes.Clone(data[:min(len(data), yamlfile.MaxSize+1)])
	return load("profiles", func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }, opts)
}

func load(name string, open func() (io.ReadCloser, error), opts []Option) (*Profiles, error) {
	p := &Profiles{name: name, open: open, live: policies{}, asked: map[string]bool{}}
	for _, apply := range opts {
		apply(p)
	}
	if err := p.Reload(); err != nil {
		return nil, err
	}
	return p, nil
}

// Names lists the profiles, in the file's order.
func (p *Profiles) Names() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.set.Names()
}

// InUse returns the policies of the profiles that have been asked for or that have a route, in the file's order. Unlike
// [Profiles.Policy], it marks none of them, so a reload may remove whatever it could before.
func (p *Profiles) InUse() []*rebound.Policy {
	p.mu.Lock()
	defer p.mu.Unlock()
	var list []*rebound.Policy
	for _, found := range p.set.Profiles {
		if policy := p.live[strings.ToLower(found.Name)]; policy != nil {
			list = append(list, policy)
		}
	}
	return list
}

// Unused returns the policy lines, by name, of the profiles that [Profiles.InUse] leaves out. They stay unused.
func (p *Profiles) Unused() map[string]string {
	p.mu.Lock()
	defer p.mu.Unlock()
	lines := map[string]string{}
	for _, found := range p.set.Profiles {
		if p.live[strings.ToLower(found.Name)] == nil {
			lines[found.Name] = found.Steps.String()
		}
	}
	return lines
}

// Policy returns the named profile's policy, which follows every reload. Case is
// ignored. From then on a reload that lacks the profile is refused.
//
// Every policy returned for one name shares one state, and is named after the
// profile. The options apply only to calls through the policy returned with them,
// except that a store serves them all.
func (p *Profiles) Policy(name string, opts ...rebound.Option) (*rebound.Policy, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	found, err := p.set.Find(name)
	if err != nil {
		return nil, err
	}
	shared, err := p.shared(found, p.live, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: profile %q: %w", p.name, name, err)
	}
	p.asked[strings.ToLower(name)] = true
	return withOptions(shared, opts)
}

// shared returns the policy that holds a profile's state, which it adds to live if need be. Of the options it keeps only a store.
func (p *Profiles) shared(found *profile.Profile, live policies, opts []rebound.Option) (*rebound.Policy, error) {
	name := strings.ToLower(found.Name)
	if live[name] == nil {
		options := engine.Apply([]rebound.Option{rebound.WithName(found.Name), rebound.WithSteps(p.steps...)})
		options.Store = engine.Apply(opts).Store
		built, err := engine.New(found.Steps, options)
		if err != nil {
			return nil, err
		}
		live[name] = (*rebound.Policy)(built)
	}
	return live[name], nil
}

func withOptions(shared *rebound.Policy, opts []rebound.Option) (*rebound.Policy, error) {
	if len(opts) == 0 {
		return shared, nil
	}
	own, err := (*engine.Policy)(shared).With(engine.Apply(append([]rebound.Option{rebound.WithName(shared.Name())}, opts...)))
	return (*rebound.Policy)(own), err
}

// refusal places in the file the engine's reason for not running a profile.
func refusal(found *profile.Profile, err error) error {
	return &yamlfile.Error{Place: found.Place(found.Steps[0].At), Message: strings.TrimPrefix(err.Error(), "rebound: ")}
}

func exported(err error) error {
	if e, ok := errors.AsType[*yamlfile.Error](err); ok {
		return &Error{e.File, e.Line, e.Column, e.Message}
	}
	return err
}
