// Package reboundadmin shows what a process's policies are doing, as a live page and as JSON, and
// lets whoever has its token force their breakers. The commands rebound status and rebound force are its clients.
//
// It has one URL, which is wherever it is mounted:
//
//	GET                the page
//	GET ?format=json   a [Report]; with &find=TEXT, only the policies, hosts and keys that have the text
//	POST               an [Order], with the token as "Authorization: Bearer TOKEN"; it answers with a [Result]
//
// Reading needs no token, and shows the names of policies and hosts, so serve it where only operators reach it.
// Any other key is shown as a hash, and no error's text is kept.
package reboundadmin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/engine"
)

// An Admin is an http.Handler for the policies that are added to it. It is safe for concurrent use, and needs no Close.
type Admin struct {
	token *[sha256.Size]byte // its hash; nil if nothing may be changed
	born  time.Time

	mu      sync.Mutex // no call takes it
	added   []*rebound.Policy
	sources []func() []*rebound.Policy
	unused  []func() map[string]string
	entries map[place]*entry
	numbers map[string]int // the highest, among the entries of each name

	listing sync.Mutex // so that an older list never replaces a newer
	latest  latestReport
}

// An Option adjusts an Admin.
type Option func(*Admin)

// WithToken lets those who have the token force and reset breakers. Without one, or with an empty one, the Admin
// is read-only. Space around the token is ignored.
func WithToken(token string) Option {
	return func(a *Admin) {
		a.token = nil
		if token := strings.TrimSpace(token); token != "" {
			a.token = new(sha256.Sum256([]byte(token)))
		}
	}
}

// New returns an Admin that has no policies yet.
func New(opts ...Option) *Admin {
	a := &Admin{born: time.Now(), entries: map[place]*entry{}, numbers: map[string]int{}}
	a.latest.turn = make(chan struct{}, 1)
	for _, apply := range opts {
		apply(a)
	}
	return a
}

// Option has a policy report its events here, which gives it rates and a list of changes. The policy must also be added.
func (a *Admin) Option() rebound.Option {
	return func(o *engine.Options) { o.Binders = append(o.Binders, a.observerOf) }
}

// observerOf counts in one meter for all who hold a policy's state.
func (a *Admin) observerOf(p *engine.Policy) engine.Observer {
	m := p.Attachment(a, func() any { return newMeter(a.born) }).(*meter)
	return func(_ context.Context, e rebound.Event) { m.observe(&e) }
}

// Add shows policies, with every key beneath them. Those that share their state, as one profile's do, are shown once.
func (a *Admin) Add(policies ...*rebound.Policy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, p := range policies {
		if p == nil {
			continue
		}
		if e := a.enter(p); !e.added {
			e.added, a.added = true, append(a.added, p)
		}
	}
	a.latest.outdated.Store(true)
}

// AddSource shows whichever policies a function returns when it is asked, such as the method InUse of config.Profiles.
// The function may be called from any goroutine.
func (a *Admin) AddSource(source func() []*rebound.Policy) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if source != nil {
		a.sources = append(a.sources, source)
	}
}

// AddUnused lists policy lines, by name, that are defined and have no state. It is for the method Unused of config.Profiles.
func (a *Admin) AddUnused(source func() map[string]string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if source != nil {
		a.unused = append(a.unused, source)
	}
}

// A place is what makes two policies the same one.
type place struct {
	state any
	key   rebound.Key
}

// An entry is a policy that is shown. The Admin's lock guards added.
type entry struct {
	place
	policy *engine.Policy
	name   string
	number int // among those of its name
	added  bool
	orders changeLog // what was done to it from here
}

// A listed is an entry at one moment.
type listed struct {
	*entry
	id    string
	meter *meter // nil unless it has the Option
}

// enter returns a policy's entry, which it makes if need be. The caller holds the lock.
func (a *Admin) enter(p *rebound.Policy) *entry {
	policy := (*engine.Policy)(p)
	var at place
	at.state, at.key = policy.Place()
	e := a.entries[at]
	if e == nil {
		e = &entry{place: at, policy: policy, name: clip(cmp.Or(p.Name(), "unnamed"))}
		a.numbers[e.name]++
		e.number = a.numbers[e.name]
		a.entries[at] = e
	}
	return e
}

// list returns the policies that there are now, and forgets those that a source has dropped.
func (a *Admin) list() []listed {
	a.listing.Lock()
	defer a.listing.Unlock()
	a.mu.Lock()
	sources := a.sources
	a.mu.Unlock()
	var found []*rebound.Policy
	for _, source := range sources {
		found = append(found, source()...)
	}

	a.mu.Lock()
	defer a.mu.Unlock()
	var list []listed
	current, namesakes := map[*entry]bool{}, map[string]int{}
	for _, p := range slices.Concat(a.added, found) {
		if p == nil {
			continue
		}
		if e := a.enter(p); !current[e] {
			current[e] = true
			namesakes[e.name]++
			m, _ := e.policy.Attachment(a, nil).(*meter)
			list = append(list, listed{e, e.name, m})
		}
	}
	a.keepOnly(current)
	for i, l := range list {
		if namesakes[l.name] > 1 {
			list[i].id += "#" + strconv.Itoa(l.number)
		}
	}
	return list
}

// keepOnly forgets all other entries, and frees their names. The caller holds the lock.
func (a *Admin) keepOnly(current map[*entry]bool) {
	clear(a.numbers)
	for e := range current {
		a.numbers[e.name] = max(a.numbers[e.name], e.number)
	}
	maps.DeleteFunc(a.entries, func(_ place, e *entry) bool { return !current[e] })
}

// unusedLines returns the policies that are defined and not in use, by name.
func (a *Admin) unusedLines() []Unused {
	a.mu.Lock()
	sources := a.unused
	a.mu.Unlock()
	var list []Unused
	for _, source := range sources {
		for name, line := range source() {
			list = append(list, Unused{clip(name), line})
		}
	}
	slices.SortFunc(list, func(a, b Unused) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Line, b.Line)) })
	return list
}

// clip bounds a name's length, and leaves it as JSON will carry it, so that it still matches when it comes back.
func clip(name string) string {
	const longest = 300 // a host's name has at most 253 bytes
	if len(name) > longest {
		return strings.ToValidUTF8(name[:longest], "\uFFFD") + "…"
	}
	return strings.ToValidUTF8(name, "\uFFFD")
}
