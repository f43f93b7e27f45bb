package predict

import (
	"bufio"
	"encoding/json"
	"math"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// truth is the service that is recorded. The commands see only the proxy's log of it.
const truth = `
duration: 30s
load: {rate: 50/s, patience: 3s}
server: {capacity: 2000/s, workers: 100, service: lognormal, sigma: 0.6, failureRate: 4%}
faults:
  - {kind: errors, at: 5s, for: 6s, rate: 50%}
  - {kind: down, at: 17s, for: 5s}`

// present is the line in force while it is.
const present = "TIMEOUT(1s)"

func output(t *testing.T, dir string, command ...string) []byte {
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", command, err)
	}
	return out
}

// throughProxy runs the true service behind rebound proxy, which writes a log.
func throughProxy(t *testing.T, rebound, line, log string) figures {
	s, on := parse(t, truth), &loopback{}
	reserved, err := on.listen()
	if err != nil {
		t.Fatal(err)
	}
	proxy := exec.CommandContext(t.Context(), rebound, "proxy", "--upstream", "http://"+on.address, "-p", line, "--access-log", log)
	out, _ := proxy.StdoutPipe()
	if err := proxy.Start(); err != nil {
		t.Fatal(err)
	}
	url, _ := bufio.NewReader(out).ReadString('\n')
	_ = reserved.Close()
	stop := serve(t, s, on)
	transport := &http.Transport{MaxIdleConnsPerHost: 1000}
	f := drive(s, &http.Client{Transport: transport}, strings.TrimSpace(url))
	transport.CloseIdleConnections()
	_ = proxy.Process.Signal(os.Interrupt)
	_ = proxy.Wait()
	stop()
	return f
}

func TestALineThatIsTunedOnALogGainsWhatWasPredicted(t *testing.T) {
	needSockets(t)
	dir := t.TempDir()
	rebound := filepath.Join(dir, "rebound")
	output(t, "../..", "go", "build", "-o", rebound, "./cmd/rebound")

	before := throughProxy(t, rebound, present, filepath.Join(dir, "before.log"))
	scenario := output(t, dir, rebound, "learn", "before.log")
	if err := os.WriteFile(filepath.Join(dir, "learned.yaml"), scenario, 0o600); err != nil {
		t.Fatal(err)
	}
	var tuned struct {
		Policy    string
		Scenarios []struct {
			Policies []struct {
				Policy      string
				Kept, P99Ms float64
			}
		}
	}
	if err := json.Unmarshal(output(t, dir, rebound, "tune", "learned.yaml", "--patience", "3s", "-p", present, "--json"), &tuned); err != nil {
		t.Fatal(err)
	}
	t.Logf("learned:\n%s\ntuned: %s", scenario, tuned.Policy)
	after := throughProxy(t, rebound, tuned.Policy, filepath.Join(dir, "after.log"))

	kept, p99Ms := map[string]float64{}, map[string]float64{}
	for _, row := range tuned.Scenarios[0].Policies {
		kept[row.Policy], p99Ms[row.Policy] = row.Kept, row.P99Ms
	}
	compare(t, "successes before", before.succeeded, kept[present]/100*before.calls, 0.05)
	compare(t, "successes after", after.succeeded, kept[tuned.Policy]/100*after.calls, 0.05)
	compare(t, "p99 after, in ms", after.p99Ms, p99Ms[tuned.Policy], 0.15)
	predicted, gained := kept[tuned.Policy]-kept[present], 100*(after.succeeded-before.succeeded)/before.calls
	if t.Logf("gain: %.1f points real, %.1f predicted", gained, predicted); gained < 10 || math.Abs(gained-predicted) > 3 {
		t.Error("the gain is slight, or over 3 points from the prediction")
	}
}
