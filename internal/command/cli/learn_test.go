package cli

import (
	"os"
	"strings"
	"testing"
)

func TestALearnedScenarioRunsInTheSimulator(t *testing.T) {
	t.Chdir(t.TempDir())
	write := func(name, text string) {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("calls.csv", "time,wait,status\n2027-03-25 14:05:00,20,200\n2027-03-25 14:05:01,20,200\n")
	for args, want := range map[string]string{
		"learn calls.csv":                 "calls.csv, line 1: nothing has a usual name for the duration",
		"learn calls.csv --duration wait": "give --unit",
		"learn calls.csv --unit hours":    "--unit must be s, ms, us or ns",
		"learn calls.csv calls.csv":       "give one log",
		"learn absent.csv":                "absent.csv",
	} {
		if status, out, errs := execute(strings.Fields(args)...); status != exitUsage || out != "" || !strings.Contains(errs, want) {
			t.Errorf("%s: %d %q %q", args, status, out, errs)
		}
	}
	_, scenario, notes := execute("learn", "calls.csv", "--duration", "wait", "--unit", "ms")
	write("learned.yaml", scenario)
	if status, out, errs := execute("sim", "learned.yaml", "--json"); status != 0 || !strings.Contains(out, `"p50Ms": 20,`) || !strings.Contains(notes, "duration from column 2") {
		t.Errorf("%d %s %s %s", status, out, errs, notes)
	}
}
