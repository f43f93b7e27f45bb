//go:build unix

package reboundredis

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/redistest"
)

func TestMain(m *testing.M) {
	if logging.Disable(); len(os.Args) == 4 && os.Args[1] == "press" {
		press(os.Args[2], os.Args[3])
		return
	}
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
}

func newReplica(client redis.UniversalClient, line string, opts ...Option) *replica {
	r := &replica{store: New(client, opts...)}
	r.Policy = rebound.MustParse(line, rebound.WithStore(r.store), rebound.WithObserver(func(_ context.Context, e rebound.Event) {
		if e.Kind == rebound.EventStoreDown {
			r.outages.Add(1)
		}
		if e.Kind == rebound.EventStoreDown || e.Kind == rebound.EventStoreUp {
			r.down.Store(e.Err != nil)
		}
	}))
	return r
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
