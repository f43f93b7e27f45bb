// Package reboundredis keeps the state of shared LIMIT and CB steps on Redis or
// Valkey, so that a fleet of processes has one limit and one breaker.
//
//	p, err := rebound.Parse("LIMIT(100/s, shared:payments)", rebound.WithStore(reboundredis.New(client)))
//
// A call waits only a short time for the server. Without it, a limit falls back on this
// process's share of what was left, and a breaker decides alone, until the server is back.
package reboundredis

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"sync"
	"time"
	"weak"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/driver"
)

// An Option adjusts a store.
type Option func(*store)

// WithTimeout sets how long the server may leave a round trip unanswered, whatever the client's
// own timeouts are. The default, which also stands for a time that is not positive, is 200 ms.
func WithTimeout(d time.Duration) Option {
	return func(s *store) {
		if d > 0 {
			s.timeout = d
		}
	}
}

// WithReplicas sets how many processes are taken to share a limit until the server has
// said. A process that has never reached the server then starts with that share of the burst.
// Without it, such a process starts with a twentieth of the burst, or a second's worth if that is more.
func WithReplicas(n int) Option { return func(s *store) { s.replicas = max(n, 1) } }

// An OutageMode is what a limit does while the server is out of reach.
type OutageMode uint8

// The modes.
const (
	LocalShare OutageMode = iota // what was left, and the rate, divided by the processes last seen using that limit and key
	AllowAll
	RefuseAll
)

// WithOutageMode replaces the default, which is LocalShare.
func WithOutageMode(mode OutageMode) Option { return func(s *store) { s.mode = mode } }

type store struct {
	client   redis.UniversalClient
	id       string // this replica's
	timeout  time.Duration
	replicas int // 0 unless it was given
	mode     OutageMode

	// What a name needs lasts as long as a policy uses it.
	mu       sync.Mutex
	limiters map[string]weak.Pointer[limiter]
	watchers map[string]weak.Pointer[watcher]
}

// New returns a store on a single server, a cluster, or any other client of go-redis. Make
// one for each process, since each counts as a replica. It needs no Close, does not close
// the client, and works if the server is not there yet.
func New(client redis.UniversalClient, opts ...Option) rebound.Store {
	s := &store{
		client: client, id: rand.Text()[:12], timeout: 200 * time.Millisecond,
		limiters: map[string]weak.Pointer[limiter]{}, watchers: map[string]weak.Pointer[watcher]{},
	}
	for _, apply := range opts {
		apply(s)
	}
	return s
}

func (s *store) Limiter(name string) driver.Limiter { return named(s, s.limiters, name, newLimiter) }

func (s *store) Breakers(name string) driver.Breakers { return named(s, s.watchers, name, newWatcher) }

func named[T any](s *store, all map[string]weak.Pointer[T], name string, create func(*store, string) *T) *T {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := all[name].Value()
	if found == nil {
		found = create(s, name)
		all[name] = weak.Make(found)
	}
	return found
}

// prefix starts every key of one name. The braces put them all in one slot of a cluster,
// so one script can serve any of them. The version changes when other releases could not read what is stored.
func prefix(kind, name string) string { return "rebound:v1:{" + kind + ":" + name + "}:" }

// hashOf keeps a user's key, which may be a secret, out of the server.
func hashOf(key string) string {
	sum := sha256.Sum256([]byte(key))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// Scripts count in microseconds, which a Lua number holds exactly.
func micros(d time.Duration) int64 {
	return int64(d/time.Microsecond + min(d%time.Microsecond, 1))
}

func fromMicros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }
