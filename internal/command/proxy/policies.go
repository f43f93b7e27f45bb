package proxy

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
	"github.com/rebound-go/rebound/internal/seam"
)

// The names of the policies that no profile names.
const (
	lineName  = "default"
	guardName = "guard"
)

// policies are those that a proxy runs.
type policies struct {
	unrouted  atomic.Pointer[rebound.Policy] // for a request that no route matches
	line      *rebound.Policy                // is that policy until a profile is; or nil
	guard     *rebound.Policy                // or nil
	profiles  *config.Profiles               // or nil
	routes    rebound.Routes                 // or nil
	observers []rebound.Option

	mu        sync.Mutex // for adoptDefault
	objection string     // the latest that it has reported
}

func loadPolicies(c *Config, observers []rebound.Option, reloadFailed func(error)) (_ *policies, err error) {
	p := &policies{observers: slices.Clip(observers)}
	if c.File != "" {
		if p.profiles, err = config.Load(c.File, config.OnError(reloadFailed)); err != nil {
			return nil, err
		}
		if p.routes, err = p.profiles.Routes(observers...); err != nil {
			return nil, reword(err)
		}
	}
	var unrouted *rebound.Policy
	if c.Profile != "" {
		unrouted, err = p.profiles.Policy(c.Profile, observers...)
	} else {
		unrouted, err = rebound.Parse(c.Line, append(p.observers, rebound.WithName(lineName))...)
		p.line = unrouted
	}
	p.unrouted.Store(unrouted)
	return p, reword(err)
}

// match goes by the host and the path that the client asked for, and not by the upstream's.
func (p *policies) match(req *http.Request) *rebound.Policy {
	if p.routes != nil {
		if found := p.routes.Match(req.Method, req.Host, req.URL.EscapedPath()); found != nil {
			return found
		}
	}
	return p.unrouted.Load()
}

// adoptDefault gives the unrouted requests to a profile named default, if a reload has added one to a file that had none.
func (p *policies) adoptDefault(to *messages) {
	p.mu.Lock()
	defer p.mu.Unlock()
	isDefault := func(name string) bool { return strings.EqualFold(name, lineName) }
	if p.unrouted.Load() != p.line || !slices.ContainsFunc(p.profiles.Names(), isDefault) {
		return
	}
	adopted, err := p.profiles.Policy(lineName, p.observers...)
	switch {
	case err == nil:
		p.unrouted.Store(adopted)
		to.say("%q now takes the requests that no route matches", adopted.Name())
	case err.Error() != p.objection:
		p.objection = err.Error()
		to.say("the requests that no route matches keep their policy: %v", reword(err))
	}
}

// watch follows the file of profiles until ctx ends.
func (p *policies) watch(ctx context.Context, to *messages) {
	go p.profiles.Watch(ctx, watchInterval)
	for p.unrouted.Load() == p.line && seam.Sleep(ctx, watchInterval/4, nil) == nil {
		p.adoptDefault(to)
	}
}

var libraryAdvice = strings.NewReplacer(
	"needs a store; give the policy one with rebound.WithStore, or remove shared",
	"cannot work here, since the proxy shares no state between processes; remove shared, and each proxy keeps its own",
	"rebound: ", "",
)

// reword replaces the advice in an error that only a Go program could take.
func reword(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(libraryAdvice.Replace(err.Error()))
}

func (p *Proxy) reloadFailed(err error) {
	p.messages.say("the profiles were not reloaded, and stay as they were: %v", reword(err))
	if p.metrics != nil {
		p.metrics.reloadErrors.Inc()
	}
}

// Refresh rereads the profiles now, and opens the access log anew.
func (p *Proxy) Refresh() {
	if p.accessLog != nil {
		p.accessLog.reopen()
	}
	if p.policies.profiles == nil {
		return
	}
	if err := p.policies.profiles.Reload(); err != nil {
		p.reloadFailed(err)
	}
	p.policies.adoptDefault(p.messages)
}
