package proxy

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/config"
)

// The names of the policies that no profile names.
const (
	lineName  = "default"
	guardName = "guard"
)

// policies are those that a proxy runs.
type policies struct {
	fallback *rebound.Policy   // for a request that no route matches
	fixed    []*rebound.Policy // those that are no profile
	profiles *config.Profiles  // or nil
	routes   rebound.Routes    // or nil
}

func loadPolicies(c *Config, observers []rebound.Option, reloadFailed func(error)) (_ *policies, err error) {
	p := &policies{}
	if c.File != "" {
		if p.profiles, err = config.Load(c.File, config.OnError(reloadFailed)); err != nil {
			return nil, err
		}
		if p.routes, err = p.profiles.Routes(observers...); err != nil {
			return nil, reword(err)
		}
	}
	if c.Profile != "" {
		p.fallback, err = p.profiles.Policy(c.Profile, observers...)
	} else {
		p.fallback, err = rebound.Parse(c.Line, append(slices.Clip(observers), rebound.WithName(lineName))...)
		p.fixed = append(p.fixed, p.fallback)
	}
	return p, reword(err)
}

// match goes by the host and the path that the client asked for, and not by the upstream's.
func (p *policies) match(req *http.Request) *rebound.Policy {
	if p.routes != nil {
		if found := p.routes.Match(req.Method, req.Host, req.URL.EscapedPath()); found != nil {
			return found
		}
	}
	return p.fallback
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
}
