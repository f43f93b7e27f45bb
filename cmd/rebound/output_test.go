//go:build unix

package main

import (
	"os"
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
