//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"flag"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

func TestMain(m *testing.M) {
	if logging.Disable(); len(os.Args) == 4 && os.Args[1] == "press" {
		press(os.Args[2], os.Args[3])
		return
	}
	must(0, flag.Set("test.parallel", "8")) // they spend their time waiting; the command line still overrides this
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func start(t testing.TB, cluster bool) *redistest.Server {
	server, err := redistest.Start(cluster)
	if redistest.Skippable(err) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

// connect returns a client that would wait for ever.
func connect(t testing.TB, servers ...*redistest.Server) redis.UniversalClient {
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: addresses(servers), ReadTimeout: -1})
	t.Cleanup(func() {
		for _, server := range servers {
			server.Kill() // Close waits for a handshake, which a paused server would never finish
		}
		_ = client.Close()
	})
	return client
}

func addresses(servers []*redistest.Server) (all []string) {
	for _, s := range servers {
		all = append(all, s.Addr)
	}
	return all
}

func startCluster(t *testing.T) []*redistest.Server {
	nodes := []*redistest.Server{start(t, true), start(t, true), start(t, true)}
	host, port, _ := net.SplitHostPort(nodes[0].Addr)
	for i, node := range nodes {
		client := connect(t, node)
		must(client.ClusterAddSlotsRange(t.Context(), i*16384/3, (i+1)*16384/3-1).Result())
		must(client.Do(t.Context(), "cluster", "meet", host, port, nodes[0].BusPort).Result())
	}
	for _, node := range nodes {
		client := connect(t, node)
		eventually(t, "the cluster forms", func() bool { return strings.Contains(client.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })
	}
	return nodes
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened that", what)
		}
	}
}

// patient is for tests in which the server is well, so that a busy machine causes no fallback.
var patient = WithTimeout(time.Minute)

// A replica is a policy with a store of its own.
type replica struct {
	*rebound.Policy
	store   rebound.Store
	down    atomic.Bool
	outages atomic.Int32
	losses  atomic.Int32
}

func newReplica(client redis.UniversalClient, line string, opts ...Option) *replica {
	r := &replica{store: New(client, opts...)}
	r.Policy = rebound.MustParse(line, rebound.WithStore(r.store), rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventStoreDown {
			r.outages.Add(1)
		}
		if errors.Is(e.Err, ErrStateLost) {
			r.losses.Add(1)
		}
		if e.Kind == rebound.EventStoreDown || e.Kind == rebound.EventStoreUp {
			r.down.Store(e.Err != nil)
		}
	}))
	return r
}

// counted waits until a store knows that n replicas have the limit x.
func counted(t testing.TB, s rebound.Store, n int) {
	t.Helper()
	l := s.Limiter("x").(*limiter)
	eventually(t, "the replicas are counted", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.members.n >= n && l.settled() && l.spent != nil && l.down == nil
	})
}

// informed waits until each replica has heard from the server how a key of the limit x stands
// now, or has had a census if it has not met the key, and owes the server nothing.
func informed(t testing.TB, path string, fleet ...*replica) {
	t.Helper()
	for _, r := range fleet {
		l := r.store.Limiter("x").(*limiter)
		eventually(t, "it has rejoined", func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.down == nil && len(l.owing) == 0
		})
	}
	since := time.Now()
	for _, r := range fleet {
		l := r.store.Limiter("x").(*limiter)
		eventually(t, "it has heard", func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			for id, u := range l.recent {
				if id.key == hashOf(path) {
					return l.down == nil && u.askedAt.After(since)
				}
			}
			return l.down == nil && l.upkeep.countedAt.After(since)
		})
	}
}

// inTurn offers n calls to each replica, one at a time and in turn, and returns how many are admitted.
func inTurn(fleet []*replica, key string, n int) (passed int) {
	for range n {
		for _, r := range fleet {
			passed += passes(r.For(key), 1)
		}
	}
	return passed
}

// atOnce has n callers call together, spread over the replicas, and returns how many are admitted.
func atOnce(fleet []*replica, key string, n int) int {
	var passed atomic.Int64
	var callers sync.WaitGroup
	begin := make(chan struct{})
	for i := range n {
		callers.Go(func() {
			<-begin
			passed.Add(int64(passes(fleet[i%len(fleet)].For(key), 1)))
		})
	}
	close(begin)
	callers.Wait()
	return int(passed.Load())
}

// brisk is for tests that pause the server. It leaves room for a busy machine.
var brisk = WithTimeout(time.Second)

// limitFleet returns n replicas that know of one another.
func limitFleet(t testing.TB, server *redistest.Server, n int, line string, opts ...Option) (fleet []*replica) {
	for range n {
		fleet = append(fleet, newReplica(connect(t, server), line, opts...))
	}
	for _, r := range fleet {
		counted(t, r.store, n)
	}
	return fleet
}

// slowly is a limit of 100 that earns nothing, and begins no window, while a test runs.
func slowly(algorithm string) string {
	return "LIMIT(100/8000h, maxWait:0, shared:x, algorithm:" + algorithm + ")"
}

// bursting are the algorithms that pass their whole limit at once.
var bursting = []string{"token", "fixed", "sliding"}

// together runs a subtest for each name, all at once, since they spend their time waiting.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var all sync.WaitGroup
	for _, name := range names {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	all.Wait()
}

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errors.New("boom") }

// passes returns how many of n calls are admitted.
func passes(p *rebound.Policy, n int) (passed int) {
	for range n {
		if p.Run(context.Background(), succeed) == nil {
			passed++
		}
	}
	return passed
}
