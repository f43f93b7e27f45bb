package e2e

import (
	"bufio"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/reboundadmin"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// A user has the command in the given folder on their PATH.
type user struct {
	workspace
	path string
}

func newUser(t *testing.T, bin string) user {
	return user{workspace{t, t.TempDir()}, "PATH=" + bin + ":" + os.Getenv("PATH")}
}

// serve starts a command that prints its URL first, and returns the page that it serves there.
func (u user) serve(line string) string {
	cmd := exec.Command("env", u.path, "sh", "-c", "exec "+line)
	cmd.Dir = u.dir
	out := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	url, _ := bufio.NewReader(out).ReadString('\n')
	if !strings.HasPrefix(url, "http://127.0.0.1:") {
		u.t.Fatalf("%s printed %q", line, url)
	}
	resp, err := http.Get(strings.TrimSpace(url))
	if err != nil { // a flaky server may reset it
		return ""
	}
	defer resp.Body.Close()
	return string(must(io.ReadAll(resp.Body)))
}

// operate runs a command against an admin. One that watches is ended when it has printed a line.
func (u user) operate(line string) {
	if strings.Contains(line, "--watch") {
		line = "set +o pipefail; " + strings.TrimSpace(line) + " | head -n 1"
	}
	if u.shell(line, u.path, "REBOUND_ADMIN_TOKEN="+adminToken) == "" {
		u.t.Errorf("%s printed nothing", line)
	}
}

func checkMainJobs(t *testing.T, bin string) {
	u := newUser(t, bin)
	ran := u.shell(`rebound run -p 'RETRY(3, waitDuration:1ms)' -- sh -c 'echo $REBOUND_ATTEMPT; [ $REBOUND_ATTEMPT = 3 ]'`, u.path)
	generated := u.shell(`rebound gen js >retry.mjs && node -e 'import("./retry.mjs").then((m) => m.withRetry(() => console.log("called")))'`, u.path)
	if page := u.serve("rebound studio --no-open"); ran != "3" || generated != "called" || !strings.Contains(page, `data-engine="server"`) {
		t.Errorf("%q %q %.200q", ran, generated, page)
	}
}

// runDocumentedCommands runs each line of the docs' sh blocks that calls rebound.
func runDocumentedCommands(t *testing.T, bin string) {
	checkMainJobs(t, bin)
	u, api := newUser(t, bin), reboundtest.NewServer(reboundtest.Reply{Status: 503}, reboundtest.Reply{Body: "{}"})
	defer api.Close()
	u.write("rebound.yaml", "production: RETRY(3) > CB")
	u.write("blip.yaml", "duration: 5s\nload: {rate: 4/s}\nserver: {latency: 10ms}\nfaults: [{kind: down, at: 1s, for: 1s}]")
	u.write("flaky.yaml", "duration: 5s\nload: {rate: 4/s}\nserver: {latency: 10ms, failureRate: 10%}")
	u.write("access.log", `{"time":"2027-03-25T14:05:00Z","duration_ms":20,"status":200}`+"\n"+`{"time":"2027-03-25T14:05:01Z","duration_ms":30,"status":200}`)
	u.write("calls.csv", "time,wait,status\n2027-03-25 14:05:00,20,200\n2027-03-25 14:05:01,30,503\n")
	admin := reboundadmin.New(reboundadmin.WithToken(adminToken))
	payments := rebound.MustParse("CB", rebound.WithName("payments"), admin.Option())
	admin.Add(payments)
	service := httptest.NewServer(admin)
	defer service.Close()
	resp, err := reboundhttp.NewClient(payments).Get(service.URL) // which gives it a host
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	u.write("admin-token", adminToken)
	operated := strings.NewReplacer("http://localhost:8080", service.URL, "api.example.com", "127.0.0.1")
	upstream := reboundtest.NewServer(reboundtest.Reply{Body: "{}"})
	defer upstream.Close()
	proxied := strings.NewReplacer("http://127.0.0.1:8001", upstream.URL, "http://127.0.0.1:8002", upstream.URL, ":9090", ":0")
	local := strings.NewReplacer("go run ./cmd/", "", "https://example.com", api.URL, "| jq .", "| grep {}", "studio", "studio --no-open")
	for _, page := range append(must(filepath.Glob("../docs/*.md")), "../README.md") {
		if page == tutorial {
			continue // its commands build on each other, so it has a test of its own
		}
		for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(page))), -1) {
			for line := range strings.Lines(local.Replace(block[1])) {
				switch {
				case strings.HasPrefix(line, "rebound proxy"):
					if page := u.serve(proxied.Replace(line)); page != "{}" {
						t.Errorf("%s served %q", line, page)
					}
				case strings.HasPrefix(line, "rebound studio"), strings.HasPrefix(line, "rebound flaky"):
					u.serve(line)
				case strings.HasPrefix(line, "rebound status"), strings.HasPrefix(line, "rebound force"):
					u.operate(operated.Replace(line))
				case strings.HasPrefix(line, "rebound "):
					u.shell(line, u.path)
				case !testedElsewhere.MatchString(line):
					t.Errorf("%s: no test runs %s", page, line)
				}
			}
		}
	}
}

// Each example has its own test, as bench has, and TestItInstallsFromAGitURL has the ways to install.
var testedElsewhere = regexp.MustCompile(`^(go run \./examples/|go install \./cmd/rebound|go mod edit |make (test|bench|gauntlet|overload|predict)|go -C bench test )`)
