package sim

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/internal/yamlfile"
)

// Limits on what a file may hold.
const (
	maxDuration = 24 * time.Hour
	maxClients  = 100_000
	maxTiers    = 10
	maxFaults   = 100
	maxRate     = 10_000_000 // a second
)

// Parse reads a scenario. Its errors are of type *yamlfile.Error.
func Parse(name string, data []byte) (*Scenario, error) {
	file, err := yamlfile.Parse(name, data)
	if err != nil {
		return nil, err
	}
	r := reader{file}
	s := &Scenario{Seed: 1, Tiers: 1}
	var faults []*yamlfile.Node
	var expect *yamlfile.Node
	node := func(name string, read func(*yamlfile.Node) error) field { return field{name: name, fromNode: read} }
	given, err := r.mapping(file.Root, "a scenario",
		duration("duration", &s.Duration, 0),
		field{name: "seed", fromText: func(text string) (err error) {
			if s.Seed, err = strconv.ParseUint(strings.TrimSpace(text), 10, 64); err != nil {
				err = fmt.Errorf("%s must be a whole number, 0 or more", spec.Quote(text))
			}
			return err
		}},
		node("load", func(n *yamlfile.Node) error { return r.load(n, &s.Load) }),
		node("server", func(n *yamlfile.Node) error { return r.server(n, s) }),
		count("tiers", &s.Tiers, 1, maxTiers),
		node("faults", func(n *yamlfile.Node) error {
			if faults = n.Content; !yamlfile.IsList(n) && !yamlfile.IsNull(n) || len(faults) > maxFaults {
				return r.Errorf(n, `faults is a list of at most %d; start each with "- ", as in "- {kind: stall, at: 30s, for: 10s}"`, maxFaults)
			}
			return nil
		}),
		node("contention", func(n *yamlfile.Node) error { return r.contention(n, s) }),
		node("policies", func(n *yamlfile.Node) error { return r.policies(n, s) }),
		node("expect", func(n *yamlfile.Node) error {
			expect = n
			return nil
		}),
	)
	if err == nil {
		err = r.checkModel(s, given)
	}
	for i := 0; err == nil && i < len(faults); i++ {
		err = r.fault(yamlfile.Resolve(faults[i]), s)
	}
	if err == nil && expect != nil {
		err = r.expect(expect, s)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (r reader) checkModel(s *Scenario, given map[string]*yamlfile.Node) error {
	for _, key := range [][2]string{{"duration", "60s"}, {"load", "{rate: 100/s}"}, {"server", "{capacity: 200/s}"}, {"faults"}, {"tiers"}} {
		switch name, example := key[0], key[1]; {
		case s.Contention != nil && given[name] != nil:
			return r.Errorf(given[name], "%s does not apply to a scenario with contention; remove one of them", name)
		case s.Contention == nil && given[name] == nil && example != "":
			return r.Errorf(r.Root, `a scenario needs %s; add, say, "%[1]s: %s"`, name, example)
		}
	}
	if s.Contention == nil && (s.Duration%time.Second != 0 || s.Duration > maxDuration) {
		return r.Errorf(given["duration"], "duration must be a whole number of seconds, up to 24h")
	}
	return nil
}

func (r reader) load(n *yamlfile.Node, l *Load) error {
	*l = Load{Arrivals: "even", Clients: 1}
	given, err := r.mapping(n, "load", rate("rate", &l.Rate).needed("100/s"), word("arrivals", &l.Arrivals, "even|poisson"),
		count("clients", &l.Clients, 1, maxClients), duration("patience", &l.Patience, 0))
	if err == nil && l.Rate.PerSecond() > maxRate {
		err = r.Errorf(given["rate"], "rate is past the limit of %d/s", maxRate)
	}
	return err
}

func (r reader) server(n *yamlfile.Node, scenario *Scenario) error {
	s := &scenario.Server
	*s = Server{Workers: 1, Service: "fixed", Sigma: 1, Queue: -1}
	queue := scalar("queue", &s.Queue, spec.Key{Form: spec.Count, Max: spec.MaxCount, Words: "unbounded", Example: "100"}, func(v spec.Value) int {
		if v.Word != "" {
			return -1
		}
		return v.Count
	})
	given, err := r.mapping(n, "server", rate("capacity", &s.Capacity), count("workers", &s.Workers, 1, spec.MaxCount),
		word("service", &s.Service, "fixed|exponential|lognormal"), number("sigma", &s.Sigma, 5), queue, flag("dropAbandoned", &s.DropAbandoned),
		share("failureRate", &s.FailureRate), rate("limit", &s.Limit), flag("retryAfter", &s.RetryAfter), share("crowding", &s.Crowding),
		field{name: "latency", fromNode: func(n *yamlfile.Node) error { return r.latency(n, s) }},
		field{name: "guard", fromNode: func(n *yamlfile.Node) error { return r.guards(n, scenario) }})
	s.Crowded = given["crowding"] != nil
	switch {
	case err != nil:
	case given["sigma"] != nil && s.Service != "lognormal":
		err = r.Errorf(given["sigma"], `sigma does nothing without "service: lognormal"; add that, or remove it`)
	case s.RetryAfter && given["limit"] == nil:
		err = r.Errorf(given["retryAfter"], `retryAfter does nothing without a limit; add, say, "limit: 100/s"`)
	default:
		err = r.size(n, s, given)
	}
	return err
}

func (r reader) fault(n *yamlfile.Node, s *Scenario) error {
	f := Fault{Rate: 1}
	given, err := r.mapping(n, "a fault", word("kind", &f.Kind, "stall|errors|slow|surge|down|throttle").needed("stall"),
		duration("at", &f.At, spec.Zero).needed("30s"), duration("for", &f.For, 0).needed("10s"), share("rate", &f.Rate), number("factor", &f.Factor, 10_000),
		duration("retryAfter", &f.RetryAfter, spec.Zero))
	switch scaled := f.Kind == "slow" || f.Kind == "surge"; {
	case err != nil:
		return err
	case f.At >= s.Duration:
		return r.Errorf(given["at"], "the fault starts after the run has ended; move it earlier, or lengthen duration")
	case given["rate"] != nil && f.Kind != "errors" && f.Kind != "throttle":
		return r.Errorf(given["rate"], "rate is the share of requests that fail, and is only for errors and throttle; slow and surge take a factor")
	case given["retryAfter"] != nil && f.Kind != "throttle":
		return r.Errorf(given["retryAfter"], "retryAfter is only for throttle; remove it")
	case given["factor"] != nil && !scaled:
		return r.Errorf(given["factor"], "factor is only for slow and surge; remove it")
	case given["factor"] == nil && scaled:
		return r.Errorf(n, `%s needs factor; add, say, "factor: 3"`, f.Kind)
	}
	s.Faults = append(s.Faults, f)
	return nil
}

func (r reader) contention(n *yamlfile.Node, s *Scenario) error {
	c := &Contention{Runs: 100, Latency: 10 * time.Millisecond, Deviation: 2 * time.Millisecond}
	s.Contention = c
	_, err := r.mapping(n, "contention", count("clients", &c.Clients, 1, 10_000).needed("100"),
		duration("latency", &c.Latency, 0), duration("deviation", &c.Deviation, spec.Zero), count("runs", &c.Runs, 1, spec.MaxCount))
	return err
}

func (r reader) policies(n *yamlfile.Node, s *Scenario) error {
	if yamlfile.IsNull(n) || yamlfile.IsMapping(n) && len(n.Content) == 0 {
		return nil
	}
	set, err := profile.Read(r.File, n)
	if err == nil {
		err = set.Err()
	}
	if err != nil {
		return err
	}
	for _, p := range set.Profiles {
		s.Policies = append(s.Policies, Policy{p.Name, p.Steps})
	}
	return nil
}
