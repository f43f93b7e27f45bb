package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
)

// Both tests run the default policy, and one that never gives up, in virtual time.
var budgeted = map[string]string{"default": builtin.Default().String(), "forever": "RETRY(forever, waitDuration:200ms, jitter:full, budget:10%)"}

func TestTheGoBudgetRidesOutABlipAndSparesADeadService(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	w.generate("retry.go", "go", budgeted["default"], gen.Options{Package: "user"})
	w.generate("forever/retry.go", "go", budgeted["forever"], gen.Options{Package: "forever"})
	w.write("budget_test.go", string(must(os.ReadFile("drivers/testdata/budget_test.go"))))
	t.Logf("%s", w.run(nil, "go", "test", "-vet=off", "-timeout=1m", "-v", "."))
}

func TestTheJavaScriptBudgetRidesOutABlipAndSparesADeadService(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t)
	for _, target := range []string{"fetch", "axios", "js"} {
		for name, line := range budgeted {
			w.generate(target+"-"+name+".mjs", target, line, gen.Options{})
		}
	}
	out := string(w.run(nil, "node", "--test-reporter=tap", must(filepath.Abs("drivers/budget.test.mjs"))))
	if t.Log(out); !strings.Contains(out, "# fail 0") {
		t.Fail()
	}
}
