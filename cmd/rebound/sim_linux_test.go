package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestARunawaySimulationIsCutShortWithinAGibibyte(t *testing.T) {
	for name, scenario := range map[string]string{
		"hedges": `{duration: 60s, load: {rate: 3000/s}, server: {capacity: 4000/s}, faults: [{kind: stall, at: 10s, for: 40s}],
  policies: {a: "HEDGE(50ms, max:3, budget:none)"}}`,
		"retries": `{duration: 600s, load: {rate: 280/s}, server: {capacity: 300/s}, faults: [{kind: stall, at: 30s, for: 10s}],
  policies: {a: "TIMEOUT(100ms) > RETRY(forever, waitDuration:0s)"}}`,
	} {
		path := filepath.Join(t.TempDir(), "scenario.yaml")
		if err := os.WriteFile(path, []byte(scenario), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd := exec.Command("rebound", "sim", path)
		out, err := cmd.CombinedOutput()
		if err != nil || !strings.Contains(string(out), "a: cut short at") {
			t.Fatalf("%s: %v\n%s", name, err, out)
		}
		mebibytes := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10
		if t.Logf("%s: %d MiB, and %v of processor time", name, mebibytes, cmd.ProcessState.UserTime()); mebibytes > 1024 {
			t.Errorf("%s used too much memory", name)
		}
	}
}
