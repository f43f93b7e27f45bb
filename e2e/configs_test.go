package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"
	"time"

	routev3 "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	"go.yaml.in/yaml/v4"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/internal/spec"
)

func dial(t *testing.T, address, line string) *grpc.ClientConn {
	config := must(gen.Generate("grpc", parse(line), gen.Options{Lossy: true})).Code
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithDefaultServiceConfig(config))
	if err != nil {
		t.Fatalf("%s: %v\n%s", line, err, config)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func TestGRPCRetriesAsTheConfigSays(t *testing.T) {
	for _, c := range []struct {
		line         string
		answer, want codes.Code
		attempts     int
	}{
		{"RETRY(4, waitDuration:20ms, backoff:2)", codes.Unavailable, codes.Unavailable, 4},
		{"RETRY(4, waitDuration:20ms)", codes.Aborted, codes.Aborted, 1},
		{"RETRY(2, waitDuration:0, codes:cancelled|aborted)", codes.Canceled, codes.Canceled, 2},
		{"RETRY(9, waitDuration:1ms)", codes.Unavailable, codes.Unavailable, 5},
		{"RETRY(1)", codes.Unavailable, codes.Unavailable, 1},
		{"RETRY(5, waitDuration:1ms, budget:10%, reserve:2)", codes.Unavailable, codes.Unavailable, 2},
		{"DEADLINE(1s) > RETRY(4, waitDuration:1m)", codes.Unavailable, codes.DeadlineExceeded, 1},
	} {
		arrivals := make(chan time.Time, 10)
		server := grpc.NewServer(grpc.UnknownServiceHandler(func(any, grpc.ServerStream) error {
			arrivals <- time.Now()
			return status.Error(c.answer, "scripted")
		}))
		listener := must(net.Listen("tcp", "127.0.0.1:0"))
		go func() { _ = server.Serve(listener) }()
		err := dial(t, listener.Addr().String(), c.line).Invoke(context.Background(), "/any.Service/Method", &emptypb.Empty{}, &emptypb.Empty{})
		if server.Stop(); status.Code(err) != c.want || len(arrivals) != c.attempts {
			t.Fatalf("%s: %v after %d attempts", c.line, err, len(arrivals))
		}
		steps, last := parse(c.line), <-arrivals
		for n := 1; n < c.attempts; n++ {
			next := <-arrivals
			if wait, _ := builtin.RetryOf(steps[len(steps)-1]).Schedule.Bounds(n); next.Sub(last) < wait*8/10 {
				t.Errorf("%s: wait %d took %v", c.line, n, next.Sub(last))
			}
			last = next
		}
	}
	for _, line := range manyLines() {
		dial(t, "127.0.0.1:1", line) // it checks the config, and connects only on a call
	}
}

func envoyRoute(t *testing.T, line string) *routev3.RouteAction {
	text := must(gen.Generate("envoy", parse(line), gen.Options{Lossy: true})).Code
	var fields any
	route := &routev3.RouteAction{}
	err := yaml.Load([]byte("cluster: upstream\n"+text), &fields)
	if err == nil {
		err = protojson.Unmarshal(must(json.Marshal(fields)), route)
	}
	if err != nil || route.ValidateAll() != nil {
		t.Fatalf("%s: %v, %v\n%s", line, err, route.ValidateAll(), text)
	}
	return route
}

func TestEveryDurationArrivesExactly(t *testing.T) {
	limits := []time.Duration{1140 * time.Millisecond, 10 * time.Second, time.Millisecond + 1, spec.MaxDuration - 1, spec.MaxDuration}
	for rng := rand.New(rand.NewPCG(3, 3)); len(limits) < 200; {
		limits = append(limits, time.Duration(1+rng.IntN(9999))*time.Millisecond)
	}
	for _, limit := range limits {
		line := fmt.Sprintf("DEADLINE(%v) > RETRY(waitDuration:%[1]v, maxWait:%[1]v)", limit)
		dial(t, "127.0.0.1:1", line)
		route := envoyRoute(t, line)
		if route.GetTimeout().AsDuration() != limit || route.GetRetryPolicy().GetRetryBackOff().GetBaseInterval().AsDuration() != limit {
			t.Errorf("%s: %v", line, route)
		}
	}
}

func TestEnvoyNeverEndsAnAttemptBeforeItsTimeout(t *testing.T) {
	for line, want := range map[string]time.Duration{"TIMEOUT(30s, idle:2s) > RETRY": 0, "TIMEOUT(2s, idle:30s) > RETRY": 30 * time.Second} {
		if got := envoyRoute(t, line).GetRetryPolicy().GetPerTryIdleTimeout().AsDuration(); got != want {
			t.Errorf("%s: per_try_idle_timeout is %v", line, got)
		}
	}
}

func TestTheEnvoyOutputIsAValidRouteAction(t *testing.T) {
	for _, line := range manyLines() {
		envoyRoute(t, line)
	}
	route := envoyRoute(t, "DEADLINE(9s) > TIMEOUT(1500ms) > RETRY(4, waitDuration:200ms, backoff:2, maxWait:5s, jitter:full, status:503, methods:PATCH)")
	p := route.GetRetryPolicy()
	got := fmt.Sprint(route.GetTimeout().AsDuration(), p.GetPerTryTimeout().AsDuration(), p.GetNumRetries().GetValue(), p.GetRetriableStatusCodes(),
		p.GetRetryBackOff().GetBaseInterval().AsDuration(), p.GetRetryBackOff().GetMaxInterval().AsDuration())
	methods := p.GetRetriableRequestHeaders()[0].GetStringMatch().GetSafeRegex().GetRegex()
	if got != "9s 1.5s 3 [503] 200ms 5s" || methods != "GET|HEAD|OPTIONS|TRACE|QUERY|PUT|DELETE|PATCH" || !strings.Contains(p.GetRetryOn(), "retriable-status-codes") {
		t.Error(route)
	}
}
