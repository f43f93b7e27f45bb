package bench

import (
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/reboundhttp"
)

// The times are long beside a busy machine's pauses, so that only the model is on trial.
const reality = `
duration: 12s
load: {rate: 20/s}
server: {capacity: 100/s, workers: 2, queue: 30}
faults:
  - {kind: stall, at: 2s, for: 3s}
  - {kind: errors, at: 8s, for: 2s}
policies:
  real: TIMEOUT(1s) > RETRY(2, waitDuration:500ms)
`

// realServer is the scenario's server on a socket. It shares no code with the model.
func realServer(s *sim.Scenario, began time.Time, attempts *atomic.Int64) (server *httptest.Server, stop func()) {
	stall, errs := s.Faults[0], s.Faults[1]
	during := func(f sim.Fault) bool { return time.Since(began) >= f.At && time.Since(began) < f.At+f.For }
	queue := make(chan chan int, s.Server.Queue)
	for range s.Server.Workers {
		go func() {
			for answer := range queue {
				if during(stall) {
					time.Sleep(stall.At + stall.For - time.Since(began))
				}
				time.Sleep(time.Duration(s.Server.Workers) * s.Server.Capacity.Per / time.Duration(s.Server.Capacity.Count))
				answer <- map[bool]int{false: http.StatusOK, true: http.StatusServiceUnavailable}[during(errs)]
			}
		}()
	}
	server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		attempts.Add(1)
		answer := make(chan int, 1)
		select {
		case queue <- answer:
			w.WriteHeader(<-answer)
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	return server, func() { server.Close(); close(queue) }
}

func TestASimulationAgreesWithRealSockets(t *testing.T) {
	s, err := sim.Parse("reality", []byte(reality))
	if err != nil {
		t.Fatal(err)
	}
	report, err := sim.Run(s, sim.Options{})
	if err != nil {
		t.Fatal(err)
	}
	model := report.(*sim.OutageReport).Policies[0]

	var attempts, succeeded atomic.Int64
	began := time.Now()
	server, stop := realServer(s, began, &attempts)
	client := reboundhttp.NewClient(rebound.MustParse(model.Policy))
	var wg sync.WaitGroup
	for i := range model.Calls {
		time.Sleep(s.Duration*time.Duration(i)/time.Duration(model.Calls) - time.Since(began))
		wg.Go(func() {
			if resp, err := client.Get(server.URL); err == nil {
				if _, _ = io.Copy(io.Discard, resp.Body); resp.StatusCode == http.StatusOK {
					succeeded.Add(1)
				}
				_ = resp.Body.Close()
			}
		})
	}
	wg.Wait()
	stop()
	for what, pair := range map[string][2]int{"attempts": {int(attempts.Load()), model.Attempts}, "successes": {int(succeeded.Load()), model.Succeeded}} {
		if t.Logf("%s: %d on sockets, %d simulated", what, pair[0], pair[1]); math.Abs(float64(pair[0])/float64(pair[1])-1) > 0.1 {
			t.Errorf("the %s differ by over 10%%", what)
		}
	}
}
