//go:build unix

package main

import (
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

// slowFilter takes longer over 60 lines than a silent process is waited for.
const slowFilter = `while read l; do echo $l; sleep 0.05; done`

func TestOutputThatStillFlowsIsNeverCut(t *testing.T) {
	t.Parallel()
	lines := strings.Repeat("x\n", 60)
	const filtered = `exec > >(` + slowFilter + `); yes x | head -n 60; `
	cases := []struct {
		status int
		*process
	}{
		{0, command(t, "rebound", "run", "--", "bash", "-c", filtered)},
		{0, command(t, "rebound", "run", "-p", "DEADLINE(2s)", "--", "bash", "-c", filtered)},
		{0, command(t, "rebound", "run", "--stream", "--retry-match", "y", "--", "bash", "-c", filtered)},
		{2, command(t, "rebound", "run", "-p", "RETRY(2, waitDuration:0)", "--", "bash", "-c", filtered+"exit $REBOUND_ATTEMPT")},
		// The process that is left behind gets the rest of the input too.
		{0, command(t, "sh", "-c", `for i in $(seq 60); do echo x; sleep 0.05; done | rebound run -- sh -c 'exec 3<&0; cat <&3 &'`)},
	}
	for _, c := range cases {
		c.start()
	}
	for _, c := range cases {
		c.want(c.status, lines)
	}
}

// Each process that is left behind goes on only once the run has exited, and then writes more.
func TestAProcessLeftBehindLosesNothingWhenTheRunEnds(t *testing.T) {
	t.Parallel()
	const (
		afterRun = `until [ -e exited ]; do sleep 0.1; done; `
		run      = `{ rebound run -q -p 'RETRY(2, waitDuration:0)' $FLAGS -- bash -c "$0"; touch exited; }`
	)
	cases := []struct{ pipeline, script, want string }{
		{run + ` | cat`, `exec > >(` + afterRun + `sort); echo b; echo a`, "a\nb\n"},
		{run + ` | cat`, `exec > >(` + afterRun + `sort); echo $REBOUND_ATTEMPT; exit 1`, "2\n"},
		{`FLAGS='--stream --retry-match x'; ` + run + ` 2>&1 | cat`, `(` + afterRun + `echo late >&2) &`, "late\n"},
		{run + ` | uniq`, `(until [ -e exited ]; do echo tick; sleep 0.1; done; echo late) &`, "tick\nlate\n"},
		// It gets all of the input: what has yet to come, what was stuck in the pipe, and what was being replayed.
		{`(echo c; echo b; ` + afterRun + `echo a) | ` + run + ` | cat`, `read; exec 3<&0; sort <&3 &`, "a\nb\n"},
		{`seq 500000 | ` + run + ` | cat`, `read; exec 3<&0; (` + afterRun + `cmp - <(seq 2 500000) && echo same) <&3 &`, "same\n"},
		{`seq 500000 | ` + run + ` | cat`, `[ $REBOUND_ATTEMPT = 1 ] && { wc; exit 1; }; exec 3<&0; (` + afterRun + `cmp - <(seq 500000) && echo same) <&3 &`, "same\n"},
		// So does one that has yet to read.
		{`seq 500000 | ` + run + ` | cat`, `exec 3<&0; (` + afterRun + `cmp - <(seq 500000) && echo same) <&3 &`, "same\n"},
		{`(` + afterRun + `echo a) | ` + run + ` | cat`, `exec 3<&0; cat <&3 &`, "a\n"},
	}
	if runtime.GOOS == "linux" { // where one that never reads takes nothing from a loop
		cases = append(cases, struct{ pipeline, script, want string }{
			`seq 3 | while read n; do ` + run + `; echo $n; done; touch ended`, `exec 3<&0; until [ -e ended ]; do sleep 0.1; done <&3 >&- 2>&- &`, "1\n2\n3\n",
		})
	}
	var started []*process
	for _, c := range cases {
		started = append(started, command(t, "bash", "-c", c.pipeline, c.script).start())
	}
	for i, p := range started {
		p.want(0, cases[i].want)
	}
}

func TestRetryMatchSeesALineThatComesLate(t *testing.T) {
	t.Parallel()
	const script = `[ $REBOUND_ATTEMPT = 2 ] && exec echo done; exec > >(` + slowFilter + `); seq 60; echo busy; exit 1`
	command(t, "rebound", "run", "-p", thrice, "--retry-match", "busy", "--", "bash", "-c", script).want(0, "done\n")
}

func TestEndlessOutputHoldsUpNeitherARetryNorASignal(t *testing.T) {
	t.Parallel()
	const endless = `while echo tick; do sleep 0.1; done 2>&- & `
	runScript(t, thrice, `[ $REBOUND_ATTEMPT = 2 ] && exec echo done; `+endless+`exit 1`).want(0, "done\n")

	p := runScript(t, thrice, endless).start()
	await(t, &p.stdout, "tick")
	_ = p.Process.Signal(syscall.SIGTERM)
	_ = p.Wait()
	if status := p.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGTERM {
		t.Error(p.ProcessState)
	}
}

func TestOutputThatCannotBeWrittenIsAnError(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no device that is always full")
	}
	for _, flags := range []string{"", "--stream --retry-match x"} {
		command(t, "sh", "-c", "rebound run --quiet "+flags+" -- echo x >/dev/full").want(125, "", "no space left")
	}
}
