package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound/reboundtest"
)

// checkOperatingJobs runs an installed proxy, and has status and force act on it.
func checkOperatingJobs(t *testing.T, bin string) {
	u, upstream := newUser(t, bin), reboundtest.NewServer(reboundtest.Statuses(503, 200, 200)...)
	defer upstream.Close()
	token := "REBOUND_ADMIN_TOKEN=" + adminToken
	proxy := exec.Command(filepath.Join(bin, "rebound"), "proxy", "--upstream", upstream.URL, "-p", "RETRY(2, waitDuration:1ms) > CB(50%)", "--admin", "127.0.0.1:0")
	proxy.Env = append(os.Environ(), token)
	printed := bufio.NewReader(must(proxy.StdoutPipe()))
	must(0, proxy.Start())
	defer func() { _, _ = proxy.Process.Kill(), proxy.Wait() }()
	url, admin := strings.TrimSpace(must(printed.ReadString('\n'))), strings.TrimSpace(must(printed.ReadString('\n')))

	for _, step := range []struct {
		command, says    string
		status, requests int
	}{
		{"status $ADMIN", "RETRY(2", http.StatusOK, 2},
		{"force $ADMIN open default", "forced open", http.StatusServiceUnavailable, 2},
		{"status $ADMIN", "forced open", http.StatusServiceUnavailable, 2},
		{"force $ADMIN reset default", "reset", http.StatusOK, 3},
	} {
		said := u.shell("rebound "+step.command, u.path, token, "ADMIN="+admin)
		resp, err := http.Get(url)
		must(0, err)
		resp.Body.Close()
		if !strings.Contains(strings.ToLower(said), strings.ToLower(step.says)) || resp.StatusCode != step.status || len(upstream.Requests()) != step.requests {
			t.Errorf("%s said %q, and then the proxy answered %d after %d requests", step.command, said, resp.StatusCode, len(upstream.Requests()))
		}
	}
}

// checkForesight has an installed command learn that one call in ten fails, and find that a retry mends it.
func checkForesight(t *testing.T, bin string) {
	u := newUser(t, bin)
	var log strings.Builder
	for i := range 200 {
		at, status := time.Date(2027, 3, 25, 14, 5, 0, 0, time.UTC).Add(time.Duration(i)*100*time.Millisecond), 200
		if i%10 == 3 {
			status = 503
		}
		fmt.Fprintf(&log, `{"time":%q,"duration_ms":20,"status":%d}`+"\n", at.Format(time.RFC3339Nano), status)
	}
	u.write("access.log", log.String())
	learnt := u.shell("rebound learn access.log | tee scenario.yaml", u.path)
	var tuned struct{ Policy string }
	must(0, json.Unmarshal([]byte(u.shell("rebound tune scenario.yaml --json", u.path)), &tuned))
	if !strings.Contains(learnt, "failureRate: 10%") || !strings.Contains(tuned.Policy, "RETRY") {
		t.Errorf("it learnt\n%s\nand chose %q", learnt, tuned.Policy)
	}
}
