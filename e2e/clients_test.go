package e2e

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rebound-go/rebound"
	"github.com/rebound-go/rebound/e2e/drivers"
	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/reboundhttp"
	"github.com/rebound-go/rebound/reboundtest"
)

// A client prepares a module for each policy, and returns their names and the way to run jobs.
type client func(w workspace, lines []string) (modules []string, run func(jobs []byte) []byte)

func library(w workspace, lines []string) (modules []string, run func([]byte) []byte) {
	clients := map[string]drivers.Client{}
	for _, line := range lines {
		transport := func(base http.RoundTripper, hook func(int, int, time.Duration)) http.RoundTripper {
			onRetry := rebound.OnRetry(func(e rebound.Event) { hook(e.Attempt, e.Status, e.Delay) })
			return reboundhttp.NewTransport(base, rebound.MustParse(line, onRetry))
		}
		modules = append(modules, line)
		clients[line] = drivers.Client{Transport: transport, Unknown: rebound.ErrOutcomeUnknown}
	}
	return modules, func(jobs []byte) []byte {
		var out bytes.Buffer
		if err := drivers.Run(bytes.NewReader(jobs), &out, clients); err != nil {
			w.t.Fatal(err)
		}
		return out.Bytes()
	}
}

func generatedGo(w workspace, lines []string) (modules []string, run func([]byte) []byte) {
	var imports, entries string
	for i, line := range lines {
		name := fmt.Sprint("p", i)
		w.generate(name+"/retry.go", "go", line, gen.Options{Package: name})
		modules, imports = append(modules, name), imports+fmt.Sprintf("%q\n", "user/"+name)
		entries += fmt.Sprintf("%q: {func(base http.RoundTripper, h func(int, int, time.Duration)) http.RoundTripper { %[1]s.OnRetry = h; "+
			"return &%[1]s.RetryTransport{base} }, %[1]s.ErrOutcomeUnknown},\n", name)
	}
	w.write("drivers/driver.go", string(must(os.ReadFile("drivers/driver.go"))))
	w.write("main.go", "package main\nimport (\n\"net/http\"\n\"os\"\n\"time\"\n\"user/drivers\"\n"+imports+
		")\nfunc main() { drivers.Run(os.Stdin, os.Stdout, map[string]drivers.Client{\n"+entries+"}) }")
	w.run(nil, "go", "build", "-o", "driver", ".")
	return modules, func(jobs []byte) []byte { return w.run(jobs, filepath.Join(w.dir, "driver")) }
}

func generatedJS(target, runtime string, commonJS bool) client {
	return func(w workspace, lines []string) (modules []string, run func([]byte) []byte) {
		for i, line := range lines {
			name := fmt.Sprint("p", i, map[bool]string{false: ".mjs", true: ".cjs"}[commonJS])
			modules = append(modules, w.generate(name, target, line, gen.Options{CommonJS: commonJS}))
		}
		return modules, func(jobs []byte) []byte { return w.run(jobs, "node", must(filepath.Abs("drivers/http.mjs")), runtime) }
	}
}

// refusing names a port that the test holds, and on which nothing listens.
func refusing(t *testing.T, server string) string {
	conn := must(net.Dial("tcp", strings.TrimPrefix(server, "http://")))
	t.Cleanup(func() { _ = conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

var clients = map[string]client{
	"reboundhttp": library, "go": generatedGo,
	"fetch": generatedJS("fetch", "fetch", false), "axios": generatedJS("axios", "axios", false),
	"node-fetch3": generatedJS("fetch", "node-fetch3", false), "node-fetch2": generatedJS("fetch", "node-fetch2", true),
}

func TestEveryClientEndsEveryScenarioAlike(t *testing.T) {
	suites := slices.Concat(suites, budgetSuites)
	var lines []string
	for _, s := range suites {
		lines = append(lines, s.line)
	}
	for name, prepare := range clients {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			modules, run := prepare(newWorkspace(t), lines)
			var jobs []drivers.Job
			var checks []func([][]drivers.Result)
			for i, s := range suites {
				job := drivers.Job{Module: modules[i]}
				var server *reboundtest.Server
				for _, sc := range s.scenarios {
					if sc.only != "" && !slices.Contains(strings.Fields(sc.only), name) {
						continue
					}
					if !sc.again {
						server = reboundtest.NewServer(sc.script...)
						t.Cleanup(server.Close)
					}
					if len(sc.script) > 0 && sc.script[0].Header.Get("Location") == "REFUSED" {
						server.Script(reply{Status: 303, Header: http.Header{"Location": {refusing(t, server.URL)}}})
					}
					at, server, path := len(job.Calls), server, fmt.Sprint("/", len(job.Calls))
					sc.call.URL, sc.call.Method = cmp.Or(sc.call.URL, server.URL+path), cmp.Or(sc.call.Method, "GET")
					job.Calls = append(job.Calls, sc.call)
					checks = append(checks, func(results [][]drivers.Result) {
						seen := slices.DeleteFunc(server.Requests(), func(r reboundtest.Request) bool { return r.URL != path })
						if problem := judge(s.line, sc, seen, results[i][at]); problem != "" {
							t.Errorf("%s, %s: %s: %+v", s.line, sc.name, problem, results[i][at])
						}
					})
				}
				jobs = append(jobs, job)
			}
			var results [][]drivers.Result
			if err := json.Unmarshal(run(must(json.Marshal(jobs))), &results); err != nil {
				t.Fatal(err)
			}
			for _, check := range checks {
				check(results)
			}
		})
	}
}

// budgetSuites run the generated loop in the shape that a budget gives it. The first call to find a budget
// empty always sits out its turn, so each such scenario has a budget of its own.
var budgetSuites = []suite{
	{"RETRY(3, waitDuration:10ms, status:408|425|429|500|503|529, budget:10%, reserve:999)", writes},
	{"RETRY(3, waitDuration:10ms, budget:1%, reserve:1)", []scenario{
		{name: "abort in a wait, beside a stalled body", call: call{Abort: "waiting"}, attempts: 1, asked: 30 * time.Second,
			script: []reply{{Status: 503, Header: http.Header{"Retry-After": {"30"}}, Fault: reboundtest.StallBody}}},
		{name: "sits out, and ends with the last answer", script: statuses(503), attempts: 2, status: 503},
	}},
	{"RETRY(3, waitDuration:10ms, budget:2%, reserve:1)", []scenario{
		{name: "key: reset, 429, and sits out", call: keyed, script: []reply{reset, {Status: 429}}, attempts: 2, unknown: true},
	}},
}

// judge returns what is wrong with a call, given the requests that reached its own path.
func judge(line string, sc scenario, seen []reboundtest.Request, got drivers.Result) string {
	steps := parse(line)
	retry := builtin.RetryOf(steps[len(steps)-1])
	redirected := strings.Contains(sc.name, "redirected")
	switch {
	case sc.attempts == all:
		sc.attempts = retry.Attempts
	case redirected, sc.either && got.Status == 503:
		sc.attempts = 1
		if sc.either {
			sc.status = 503
		}
	}
	if len(seen) != sc.attempts || got.Status != sc.status || (got.Error == "") != (sc.status != 0) {
		return fmt.Sprintf("%d requests, want %d and status %d", len(seen), sc.attempts, sc.status)
	}
	if got.Unknown != sc.unknown {
		return fmt.Sprintf("want the mark of an unknown outcome to be %v", sc.unknown)
	}
	for _, r := range seen {
		whole := string(r.Body) == sc.call.Body || strings.HasPrefix(sc.call.BodyKind, "form") && strings.Contains(string(r.Body), sc.call.Body)
		if !whole || r.Method != sc.call.Method || r.Header.Get("Idempotency-Key") != sc.call.Key {
			return fmt.Sprintf("the server got %+v", r)
		}
	}
	waits := max(sc.attempts-1, 0)
	if sc.call.Abort == "waiting" || strings.Contains(sc.name, "sits out") {
		waits++
	}
	if len(got.Retries) != waits && !redirected {
		return fmt.Sprintf("want %d calls of the hook", waits)
	}
	for i, r := range got.Retries[:waits] {
		lo, hi := retry.Schedule.Bounds(i + 1)
		lo, hi = max(lo, sc.asked), max(hi, sc.asked*11/10)
		delay := time.Duration(r.Delay * 1e6)
		if delay < lo-time.Microsecond || delay > hi+time.Microsecond || r.Attempt != i+1 || !sc.again && r.Status != sc.script[min(i, len(sc.script)-1)].Status {
			return fmt.Sprintf("wait %d is not in [%v, %v], or is misreported", i+1, lo, hi)
		}
		// Node's timers count from a time that it caches, so they can seem a little early.
		if i+1 < len(seen) && seen[i+1].At.Sub(seen[i].At) < delay-5*time.Millisecond {
			return fmt.Sprintf("wait %d was cut short", i+1)
		}
	}
	return ""
}
