//go:build unix

package reboundredis

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rebound-go/rebound/breaker"
	"github.com/rebound-go/rebound/contrib/reboundredis/redistest"
)

// press is one process of a fleet. From the second that it is told, it calls for five seconds
// under each algorithm, and prints how many calls passed.
func press(servers, callers string) {
	client := redis.NewUniversalClient(&redis.UniversalOptions{Addrs: strings.Split(servers, ",")})
	var mu sync.Mutex
	var calls sync.WaitGroup
	var second, count int64
	must(fmt.Sscan(callers, &count))
	fmt.Println(must(client.Ping(context.Background()).Result()))
	must(fmt.Scan(&second))
	end, passed := time.Unix(second+5, 0), map[string]int{}
	ctx, cancel := context.WithDeadline(context.Background(), end)
	defer cancel()
	time.Sleep(time.Until(time.Unix(second, 0)))
	for _, algorithm := range algorithms {
		p := newReplica(client, "LIMIT(200/s, shared:"+algorithm+", algorithm:"+algorithm+")", patient)
		for range count {
			calls.Go(func() {
				for p.Run(ctx, succeed) == nil && time.Now().Before(end) {
					mu.Lock()
					passed[algorithm]++
					mu.Unlock()
				}
			})
		}
	}
	calls.Wait()
	must(0, json.NewEncoder(os.Stdout).Encode(passed))
}

func pressTogether(t *testing.T, servers ...*redistest.Server) {
	var inputs []io.Writer
	var outputs []*bufio.Reader
	for range 4 {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "press", strings.Join(addresses(servers), ","), "40")
		inputs, outputs = append(inputs, must(cmd.StdinPipe())), append(outputs, bufio.NewReader(must(cmd.StdoutPipe())))
		cmd.Stderr = os.Stderr
		must(0, cmd.Start())
		t.Cleanup(func() { _ = cmd.Wait() })
		must(outputs[len(outputs)-1].ReadString('\n'))
	}
	second, total := time.Now().Add(1200*time.Millisecond).Unix(), map[string]int{}
	for _, input := range inputs {
		fmt.Fprintln(input, second)
	}
	for _, output := range outputs {
		var passed map[string]int
		must(0, json.NewDecoder(output).Decode(&passed))
		for algorithm, n := range passed {
			total[algorithm] += n
		}
	}
	t.Log(total)
	for algorithm, bound := range map[string]int{"token": 1200, "leaky": 1000, "fixed": 1000, "sliding": 1000} {
		if got := total[algorithm]; got > bound || got < bound*95/100 {
			t.Errorf("%s: %d passed, and the bound is %d", algorithm, got, bound)
		}
	}
}

func TestFourProcessesGetOneLimit(t *testing.T) { pressTogether(t, start(t, false)) }

func TestFourProcessesGetOneLimitOnACluster(t *testing.T) {
	nodes := startCluster(t)
	pressTogether(t, nodes...)
	a, b := newReplica(connect(t, nodes...), "CB(minCalls:1, wait:1h, shared:x)"), newReplica(connect(t, nodes...), "CB(shared:x)")
	_ = a.For("k").Run(t.Context(), fail)
	eventually(t, "the trip arrives", func() bool { return b.For("k").BreakerState() == breaker.Open })
}
