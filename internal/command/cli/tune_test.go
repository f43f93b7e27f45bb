package cli

import (
	"os"
	"strings"
	"testing"
)

func TestSimAndTuneAreGates(t *testing.T) {
	t.Chdir(t.TempDir())
	const scenario = "duration: 2s\nload: {rate: 2/s, patience: 50ms}\nserver: {latency: 10ms}\nfaults: [{kind: down, at: 0s, for: 200ms}]\n"
	for name, expect := range map[string]string{"easy.yaml": "succeeded: 75%", "hard.yaml": "succeeded: 99%"} {
		if err := os.WriteFile(name, []byte(scenario+"expect: {"+expect+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args   string
		status int
		output string
	}{
		{"sim easy.yaml -p CB", 0, "CB meets expect"},
		{"sim hard.yaml -p CB", 1, "CB misses expect\n  succeeded is 75%, which is 24 points under 99%"},
		{"sim hard.yaml -p CB --json", 1, `"by": 24`},
		{"tune easy.yaml --json", 0, `"policy": "DEADLINE(50ms)"`},
		{"tune hard.yaml -p CB", 1, "No line was found that meets expect. This is the nearest:\nDEADLINE(50ms)\n\nIn hard.yaml, on the worst seed, succeeded is 75%"},
		{"tune", 2, "give a scenario"},
		{"tune retry-strom", 2, "retry-storm"},
		{"tune easy.yaml --patience 5", 2, `--patience "5" has no unit`},
	} {
		if status, stdout, stderr := execute(strings.Fields(c.args)...); status != c.status || !strings.Contains(stdout+stderr, c.output) {
			t.Errorf("%s: %d\n%s%s", c.args, status, stdout, stderr)
		}
	}
}
