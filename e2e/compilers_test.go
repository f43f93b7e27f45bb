package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin/randomline"
	"github.com/rebound-go/rebound/internal/command/gen"
)

// manyLines returns the suites' policies and random ones, to reach every branch of
// the templates.
func manyLines() []string {
	lines := []string{"CB", "DEADLINE(1s) > RETRY(forever, jitter:decorrelated, budget:5%, status:none)",
		"DEADLINE(1s) > RETRY(waitDuration:0, backoff:linear, jitter:5ms, budget:5%)"}
	for _, s := range suites {
		lines = append(lines, s.line)
	}
	for rng := rand.New(rand.NewPCG(9, 9)); len(lines) < 70; {
		if line := randomline.Line(rng); strings.Contains(line, "RETRY") {
			lines = append(lines, line)
		}
	}
	return lines
}

func TestTheTypeScriptPassesStrictTsc(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for i, line := range manyLines() {
		for _, target := range []string{"axios", "fetch", "js"} {
			w.generate(fmt.Sprint(target, i, ".mts"), target, line, gen.Options{TypeScript: true, Lossy: true})
		}
	}
	// As a page has it, and as a server does.
	for _, globals := range []string{`"lib": ["es2022", "dom"], "types": []`, `"lib": ["es2022"], "types": ["node"]`} {
		w.write("tsconfig.json", `{"compilerOptions": {"strict": true, "noUnusedLocals": true, "noUnusedParameters": true,
			"noEmit": true, "skipLibCheck": true, "module": "nodenext", `+globals+`}}`)
		if out := w.run(nil, must(filepath.Abs("node_modules/.bin/tsc"))); len(out) > 0 {
			t.Errorf("%s", out)
		}
	}
}

func TestTheGoPassesVet(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for i, line := range manyLines() {
		w.generate(fmt.Sprint("p", i, "/retry.go"), "go", line, gen.Options{Package: "p", Lossy: true})
	}
	if out := w.run(nil, "go", "vet", "./..."); len(out) > 0 {
		t.Errorf("%s", out)
	}
}

func TestTheGoOverOtherTransports(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.generate("retry.go", "go", "RETRY(3, waitDuration:1ms)", gen.Options{Package: "user"})
	w.write("retry_test.go", string(must(os.ReadFile("drivers/testdata/retry_test.go"))))
	if out := w.run(nil, "go", "test", "-vet=off", "-timeout=1m", "."); !strings.HasPrefix(string(out), "ok") {
		t.Errorf("%s", out)
	}
}

func TestWithRetryAndTheAxiosExtras(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.generate("plain.cjs", "js", "RETRY(3, waitDuration:10ms, backoff:2)", gen.Options{CommonJS: true})
	w.generate("limited.mjs", "js", "DEADLINE(2500ms) > TIMEOUT(1s) > RETRY(9, waitDuration:0)", gen.Options{})
	w.generate("budget.mjs", "js", "RETRY(9, waitDuration:0, budget:50%, reserve:2)", gen.Options{})
	w.generate("fetch.mjs", "fetch", "RETRY(3, waitDuration:1ms)", gen.Options{})
	w.generate("axios.cjs", "axios", "RETRY(3, waitDuration:1ms)", gen.Options{CommonJS: true})
	w.generate("deadline.mjs", "axios", "DEADLINE(300ms) > RETRY(3, waitDuration:1ms)", gen.Options{})
	if out := w.run(nil, "node", "--expose-gc", "--test-reporter=tap", must(filepath.Abs("drivers/generated.test.mjs"))); !strings.Contains(string(out), "# fail 0") {
		t.Errorf("%s", out)
	}
}

func TestTheAgentDemoShowsBothEndings(t *testing.T) {
	out := string(newWorkspace(t).run(nil, "node", must(filepath.Abs("../examples/agent/demo.mjs"))))
	for _, want := range []string{"retrying in 10 ms", "retrying in 20 ms\n  3 results", "Failed after 3 attempts: always fails"} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in:\n%s", want, out)
		}
	}
}
