package reboundadmin

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/internal/event"
)

// maxListed is how many names an error lists.
const maxListed = 20

var orderStates = map[string]breaker.State{"open": breaker.ForcedOpen, "closed": breaker.ForcedClosed, "reset": breaker.Closed}

func refusal(status int, format string, args ...any) (int, Result) {
	return status, Result{Error: fmt.Sprintf(format, args...)}
}

// carryOut returns an order's result, with its HTTP status. What was asked for is never repeated, since it may be a key itself and not its hash.
func (a *Admin) carryOut(o Order) (int, Result) {
	to, known := orderStates[o.To]
	if !known {
		return refusal(http.StatusBadRequest, `"to" must be "open", "closed" or "reset"`)
	}
	all := a.list()
	policies, key := named(all, o.Name), o.Key
	if policies == nil {
		for _, u := range a.unusedLines() {
			if strings.EqualFold(u.Name, o.Name) {
				return refusal(http.StatusConflict, "%s is not in use, so it has no breaker to force", u.Name)
			}
		}
		if key != "" || o.Name == "" {
			return refusal(http.StatusNotFound, "no policy has that name; %s", inventory(all, false))
		}
	}
	among := policies
	if policies == nil {
		among, key = all, o.Name
	}
	defer a.latest.outdated.Store(true)
	var result Result
	for _, l := range among {
		if key == "" || l.hasKey(key) || policies != nil && !traitsOf(l.policy.Steps()).breakers {
			l.obey(to, key, &result)
		}
	}
	switch {
	case result.Done != nil:
		return http.StatusOK, result
	case result.Notes != nil:
		return refusal(http.StatusConflict, "nothing was changed: %s", listOf(result.Notes, maxListed))
	case policies != nil:
		return refusal(http.StatusNotFound, "no host or key has that name; %s", inventory(policies, true))
	}
	return refusal(http.StatusNotFound, "no policy, host or key has that name; %s", inventory(all, true))
}

// named returns the policies that a name means. Case matters only if it tells them apart.
func named(all []listed, name string) (found []listed) {
	for _, equal := range []func(a, b string) bool{func(a, b string) bool { return a == b }, strings.EqualFold} {
		for _, l := range all {
			if equal(l.name, name) || equal(fmt.Sprintf("%s#%d", l.name, l.number), name) {
				found = append(found, l)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// eachKey visits the hosts and other keys beneath the policy: those that have state, and then those that have rates.
func (l listed) eachKey(visit func(hash, host string)) {
	l.policy.EachSnapshot(func(s *rebound.Snapshot) {
		if s.Key != l.key && !s.Overflow {
			visit(s.Key.String(), clip(s.Host))
		}
	})
	if l.meter != nil && event.IsRoot(l.key) && !traitsOf(l.policy.Steps()).breakers {
		for hash, s := range l.meter.byKey() {
			visit(hash, s.host)
		}
	}
}

func (l listed) hasKey(asked string) (found bool) {
	l.eachKey(func(hash, host string) { found = found || means(asked, hash, host) })
	return found
}

// means reports whether what was asked for is a key's hash or its host. A port matters only if both have one.
func means(asked, hash, host string) bool {
	if strings.EqualFold(asked, hash) {
		return true
	}
	if host == "" {
		return false
	}
	if !strings.Contains(asked, "#") { // which numbers the endpoints that have one host
		host, _, _ = strings.Cut(host, "#")
	}
	askedName, askedPort := splitHost(asked)
	name, port := splitHost(host)
	return strings.EqualFold(askedName, name) && (askedPort == port || askedPort == "" || port == "")
}

// splitHost also takes a URL, or a gRPC target such as dns:///host:443.
func splitHost(host string) (name, port string) {
	if _, rest, found := strings.Cut(host, "://"); found {
		host = strings.Trim(rest, "/")
	}
	if name, port, err := net.SplitHostPort(host); err == nil {
		return name, port
	}
	return strings.Trim(host, "[]"), ""
}

// obey forces the whole policy, or the keys that were asked for, and adds that to the result.
func (l listed) obey(to breaker.State, asked string, result *Result) {
	t := traitsOf(l.policy.Steps())
	if why := t.cannotForce(); why != "" {
		result.Notes = append(result.Notes, l.id+" "+why)
		if to != breaker.Closed || !t.shadowBreakers {
			return
		}
	}
	if l.meter != nil {
		l.meter.ordered.Add(1)
		defer l.meter.ordered.Add(-1)
	}
	verb := "reset"
	if to != breaker.Closed {
		verb = stateWords(to)
	}
	var done []string
	record := func(hash, host string) {
		l.orders.add(Change{At: time.Now(), Key: hash, Host: host, Text: verb + " through the admin", Times: 1})
		done = append(done, strings.TrimSpace(l.id+" "+cmp.Or(host, hash)))
	}
	if asked == "" {
		l.policy.Force(to)
		record("", "")
	} else {
		l.policy.ForceWhere(to, func(key rebound.Key, host string) bool {
			meant := key != l.key && means(asked, key.String(), clip(host))
			if meant {
				record(key.String(), clip(host))
			}
			return meant
		})
	}
	if done == nil {
		return
	}
	slices.Sort(done)
	result.Done = append(result.Done, verb+": "+listOf(done, maxListed))
	if to == breaker.Closed && t.forced != breaker.Closed {
		result.Notes = append(result.Notes, l.id+" is still "+stateWords(t.forced)+", by the key force in its line")
	}
	if to != breaker.Closed && t.shared {
		result.Notes = append(result.Notes, l.id+" has a shared CB, but is forced in this process alone")
	}
}

// inventory says what there is to name.
func inventory(policies []listed, withKeys bool) string {
	if len(policies) == 0 {
		return "there are no policies"
	}
	var names []string
	for i, l := range policies {
		var hosts, hashes []string
		if withKeys && i < maxListed {
			l.eachKey(func(hash, host string) {
				if host != "" {
					hosts = append(hosts, host)
				} else {
					hashes = append(hashes, hash)
				}
			})
		}
		slices.Sort(hosts)
		slices.Sort(hashes)
		name := l.id
		if keys := slices.Compact(append(hosts, hashes...)); keys != nil {
			name += " (" + listOf(keys, maxListed) + ")"
		}
		names = append(names, name)
	}
	return "there are: " + listOf(names, maxListed)
}
