package config

import (
	"slices"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/engine"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/route"
)

// Routes returns the policies of the profiles that have the key match, by their patterns. They follow every reload, which may
// add and remove them. Each has the state that [Profiles.Policy] gives for its name, and the options are as for that method.
//
// The Profiles keep what this returns, so call it once for each client or server.
func (p *Profiles) Routes(opts ...rebound.Option) (rebound.Routes, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := &routes{profiles: p, opts: slices.Clone(opts)}
	table, err := r.prepare(p.set, p.live)
	if err != nil {
		return nil, exported(err)
	}
	r.table.Store(table)
	p.routes = append(p.routes, r)
	return r, nil
}

type routes struct {
	profiles *Profiles
	opts     []rebound.Option
	table    atomic.Pointer[routeTable]
	serves   bool // guarded by the Profiles' lock
}

type routeTable struct {
	route.Table[*rebound.Policy]
	holders map[*rebound.Policy]*rebound.Policy // with the options, by the policy that has the state
}

func (r *routes) Match(method, host, path string) *rebound.Policy {
	return r.table.Load().Match(method, host, path)
}

func (r *routes) Serve() error {
	p := r.profiles
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, found := range p.set.Profiles { // all or none
		if err := engine.CanServe(found.Steps); found.Match != nil && err != nil {
			return exported(refusal(found, err))
		}
	}
	r.serves = true
	for shared := range r.table.Load().holders {
		if err := shared.Engine().Serve(); err != nil { // its own Update has changed it
			return err
		}
	}
	return nil
}

// prepare returns the table for a file, and adds to live the policies that it has to make. The caller holds the Profiles' lock.
func (r *routes) prepare(set *profile.Set, live policies) (*routeTable, error) {
	table, old := &routeTable{holders: map[*rebound.Policy]*rebound.Policy{}}, r.table.Load()
	for _, found := range set.Profiles {
		if found.Match == nil {
			continue
		}
		shared, err := r.profiles.shared(found, live, r.opts)
		if err == nil && r.serves {
			err = engine.CanServe(found.Steps)
		}
		var own *rebound.Policy
		if old != nil {
			own = old.holders[shared]
		}
		if err == nil && own == nil {
			own, err = withOptions(shared, r.opts)
		}
		if err != nil {
			return nil, refusal(found, err)
		}
		table.holders[shared] = own
		for _, pattern := range found.Match {
			table.Add(pattern, own)
		}
	}
	return table, nil
}
