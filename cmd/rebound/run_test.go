//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const thrice = "RETRY(3, waitDuration:1ms)"

func runScript(t *testing.T, policy, script string, flags ...string) *process {
	return command(t, append(append([]string{"rebound", "run", "-p", policy}, flags...), "--", "sh", "-c", script)...)
}

func TestTheStatusAndOutputAreTheLastAttempts(t *testing.T) {
	const count = "echo $REBOUND_ATTEMPT; "
	runScript(t, thrice, count+"exit $((10 + REBOUND_ATTEMPT))").want(13, "3\n", "2 B of output withheld", "failed after 3 attempts: exit status 13")
	runScript(t, thrice, count+"[ $REBOUND_ATTEMPT = 2 ]").want(0, "2\n")
	runScript(t, thrice, count+"kill -KILL $$").want(137, "3\n")
	runScript(t, thrice, count+"exit 127").want(127, "3\n")
	runScript(t, thrice, count+"exit 1", "--stream").want(1, "1\n2\n3\n")
	runScript(t, thrice, "echo out$REBOUND_ATTEMPT; exit 1", "--show-failed").want(1, "out3\n", "out1\n", "out2\n")
	runScript(t, thrice, "echo a; echo b >/dev/stdout").want(0, "a\nb\n")
	runScript(t, thrice, "head -c 2097152 /dev/zero; exit 1").want(1, strings.Repeat("\x00", 2<<20), "2 MiB of output")
	runScript(t, "RETRY(9, waitDuration:1ms, exit:7|28)", count+"exit $((6 + REBOUND_ATTEMPT))").want(8, "2\n", "does not list 8")
	runScript(t, thrice+" > CB(minCalls:2)", count+"exit 5").want(5, "2\n", "warning: CB starts afresh")
	runScript(t, "DEADLINE(30s) > RETRY(waitDuration:1m)", count+"exit 5").want(5, "1\n", "deadline")

	quiet := runScript(t, thrice+" > CB", "exit 1", "--quiet")
	if quiet.want(1, ""); quiet.stderr.String() != "" {
		t.Error(&quiet.stderr)
	}
}

func TestAnAttemptThatRanNothingSaysSo(t *testing.T) {
	const count = "echo $REBOUND_ATTEMPT; "
	runScript(t, "FAULT(100%)", count, "--quiet").want(125, "", "the command was not run: injected fault")
	runScript(t, thrice+" > FAULT(100%)", count).want(125, "", "attempt 2 failed (injected fault)", "not run: failed after 3 attempts: injected fault")
	runScript(t, "TIMEOUT(5ms) > FAULT(100%, delay:1h)", count).want(124, "", "not run: timed out after 5ms: injected fault")
	runScript(t, "DEADLINE(5ms) > FAULT(100%, delay:1h)", count).want(124, "", "injected fault")
	runScript(t, "CB(force:open)", count).want(125, "", "the command was not run", "open")
	runScript(t, "FAULT(100%, delay:1ms)", count).want(0, "1\n")
	runScript(t, thrice+" > CB(minCalls:1, shadow:true)", count+"exit 5").want(5, "3\n")
}

func TestTheLastAttemptGivesTheStatusAndOutputWhetherItRanOrNot(t *testing.T) {
	for range 12 {
		p := command(t, "sh", "-c", `rebound run -p 'RETRY(4, waitDuration:0) > FAULT(50%)' -- sh -c 'echo $REBOUND_ATTEMPT; exit 7' >out; echo $? >>out`)
		p.want(0, "")
		want := "4\n7\n"
		if strings.Contains(p.stderr.String(), "failed after 4 attempts: injected fault") {
			want = "125\n"
		}
		if got := p.file("out"); got != want || strings.Contains(p.stderr.String(), "injected fault, ") {
			t.Fatalf("%q, after %s", got, &p.stderr)
		}
	}
}

func TestArgumentsPassUnchanged(t *testing.T) {
	command(t, "rebound", "run", "printf", "[%s]", "a b", "", "$HOME;*", "--quiet", "-p").want(0, "[a b][][$HOME;*][--quiet][-p]")
}

func TestACommandThatCannotStartIsNotRetried(t *testing.T) {
	for name, status := range map[string]int{"no-such-command": 127, "./absent": 127, os.DevNull: 126, "/": 126} {
		p := command(t, "rebound", "run", "--quiet", "-p", "RETRY(waitDuration:1h)", "--", name)
		p.want(status, "", "cannot run "+strconv.Quote(name))
	}
}

func TestRetryMatchSearchesBothStreams(t *testing.T) {
	const script = `echo $REBOUND_ATTEMPT; case $REBOUND_ATTEMPT in 1) echo busy;; 2) printf 'busy\r\n' >&2;; 3) head -c 300000 /dev/zero >&2; printf busy >&2;; esac; exit 1`
	runScript(t, "RETRY(9, waitDuration:0)", script, "--retry-match", "busy$").want(1, "4\n", "does not match")
	runScript(t, "RETRY(9, waitDuration:0)", script, "--retry-match", "busy$", "--stream").want(1, "1\nbusy\n2\n3\n4\n")
}

func TestATimeLimitEndsTheWholeGroupBeforeTheNextAttempt(t *testing.T) {
	t.Parallel()
	const script = `for pid in $(cat pids); do case $(ps -o stat= -p $pid) in ""|Z*) ;; *) echo $pid >>alive;; esac; done
		trap '' TERM; sleep 60 & echo $$ $! >>pids; wait`
	p := runScript(t, "TIMEOUT(700ms) > "+thrice, script, "--grace", "100ms")
	if p.want(124, "", "timed out after 700ms"); p.file("alive") != "" || len(strings.Fields(p.file("pids"))) != 6 {
		t.Errorf("of %q, %q lived on", p.file("pids"), p.file("alive"))
	}
	// The grace is for the whole group, and an exit of 0 does not undo the time limit.
	runScript(t, "DEADLINE(700ms)", `(trap 'sleep 0.3; echo tidied; exit' TERM; sleep 60 & wait) & trap 'exit 0' TERM; wait`, "--grace", "forever").want(124, "tidied\n")
	runScript(t, "TIMEOUT(700ms) > RETRY(waitDuration:0, exit:7)", "echo $REBOUND_ATTEMPT; sleep 60").want(124, "1\n")
	runScript(t, "TIMEOUT(700ms) > RETRY(2, waitDuration:0, exit:124)", "echo $REBOUND_ATTEMPT; kill -STOP $$").want(124, "2\n")
}

func TestAProcessLeftBehindDoesNotHoldTheRunOpen(t *testing.T) {
	t.Parallel()
	p := runScript(t, thrice, "(sleep 0.2; echo late; exec sleep 60) 2>&- & echo $! >pid; echo early")
	p.want(0, "early\nlate\n", "left behind")
	if pid, err := strconv.Atoi(strings.TrimSpace(p.file("pid"))); err != nil || syscall.Kill(pid, syscall.SIGKILL) != nil {
		t.Error("the process was not left alone")
	}
}

func TestACommandThatExitedInTimeIsNeverRunAgain(t *testing.T) {
	t.Parallel()
	const policy = "TIMEOUT(1s) > " + thrice
	chatty := runScript(t, policy, "echo ran >>log; (for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.3; echo tick >&2; done) &", "--retry-match", "x", "--quiet")
	if chatty.want(0, ""); chatty.file("log") != "ran\n" || strings.Count(chatty.stderr.String(), "tick") != 10 {
		t.Error(chatty.file("log"), &chatty.stderr)
	}
	command(t, "bash", "-o", "pipefail", "-c", `rebound run -p "$0" --stream --retry-match x -- head -c 100000 /dev/zero | (sleep 3; wc -c | tr -d ' ')`, policy).want(0, "100000\n")
}

func TestWhatCannotBeRepeatedIsNot(t *testing.T) {
	command(t, "bash", "-c", `rebound run -p "$0" -- sh -c 'cat $0; exit $REBOUND_ATTEMPT' <(echo once)`, thrice).want(1, "once\n", "is a pipe")
	command(t, "bash", "-c", `rebound run -p "$0" --stream -- yes | head -n 1`, thrice).want(0, "y\n", "attempt 1 failed", "has gone")
}

func TestACommandThatDoesNotReadLeavesItsInputAlone(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can look into a pipe without taking from it")
	}
	command(t, "sh", "-c", `seq 3 | while read i; do rebound run -- sh -c "sleep 0.05; echo $i"; done`).want(0, "1\n2\n3\n")
}

func TestASignalReachesTheCommandOnceAndEndsTheRetries(t *testing.T) {
	const script = `trap 'echo got' INT TERM; echo $REBOUND_ATTEMPT; echo ready >&2; sleep 60 & pid=$!; wait; kill $pid 2>&-; sleep 0.2; exit 3`
	for s, status := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 3} {
		p := runScript(t, thrice, script).start()
		await(t, &p.stderr, "ready")
		_ = syscall.Kill(-p.Process.Pid, s) // the whole group, as a terminal or a CI runner does
		p.want(status, "1\ngot\n")

		p = runScript(t, "RETRY(waitDuration:1h)", "echo $REBOUND_ATTEMPT; exit 1").start()
		await(t, &p.stderr, "retrying")
		_ = p.Process.Signal(s)
		p.want(128+int(s), "1\n")
	}
}

func TestEachAttemptGetsTheSameInput(t *testing.T) {
	text := strings.Repeat("0123456789\n", 300_000)
	// The first attempt reads part of it, the second all, and the third is shown.
	const script = `[ $REBOUND_ATTEMPT = 1 ] && head -c 100000 || cat; [ $REBOUND_ATTEMPT = 3 ]`
	piped := runScript(t, thrice, script)
	piped.Stdin = strings.NewReader(text)
	piped.want(0, text)

	path := filepath.Join(t.TempDir(), "in")
	if err := os.WriteFile(path, []byte("skipped"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	file, _ := os.Open(path)
	defer func() { _ = file.Close() }()
	_, _ = file.Seek(int64(len("skipped")), io.SeekStart)
	rewound := runScript(t, thrice, script)
	rewound.Stdin = file
	rewound.want(0, text)
}

func TestASilentOrEndlessInputHoldsNothingUp(t *testing.T) {
	r, w, _ := os.Pipe()
	defer func() { _, _ = r.Close(), w.Close() }()
	silent := runScript(t, thrice, `echo try$REBOUND_ATTEMPT >&2; [ $REBOUND_ATTEMPT = 3 ] && head -n 1`)
	silent.Stdin = r
	await(t, &silent.start().stderr, "try3")
	_, _ = w.WriteString("at last\n")
	silent.want(0, "at last\n")

	// With a limit of 1 MiB, reading ahead of the command would rule out the retry.
	command(t, "sh", "-c", `yes | rebound run --spool-limit 1MiB -p "$0" -- sh -c 'sleep 0.2; head -n 1; exit $REBOUND_ATTEMPT'`, thrice).want(3, "y\n")
}

func TestPastTheSpoolLimitThereIsNoRetryAndNoLoss(t *testing.T) {
	text := strings.Repeat("x", 3<<20)
	in := runScript(t, thrice, "wc -c | tr -d ' '; exit $REBOUND_ATTEMPT", "--spool-limit", "2MiB")
	in.Stdin = strings.NewReader(text)
	in.want(1, "3145728\n", "input cannot be given again")

	const produce = `head -c 3145728 /dev/zero | tr '\0' x; exit $REBOUND_ATTEMPT`
	runScript(t, thrice, produce, "--spool-limit", "2MiB").want(1, text, "could not be held back")
	noRoom := runScript(t, thrice, produce)
	noRoom.Env = append(noRoom.Env, "TMPDIR="+filepath.Join(noRoom.Dir, "absent"))
	noRoom.want(1, text, "could not be held back")
}

func TestAGigabyteTakesLittleMemoryAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	size := "1000000000"
	if testing.Short() {
		size = "100000000"
	}
	// rusage would count this test's own memory, which a forked child starts with.
	const script = `cat; ls -A >&2; [ $REBOUND_ATTEMPT = 2 ] && { grep -s VmHWM /proc/$PPID/status >&2; true; }`
	p := command(t, "sh", "-c", `head -c $0 /dev/zero | rebound run -p "$1" -- sh -c "$2" | wc -c | tr -d ' '`, size, thrice, script)
	p.want(0, size+"\n")
	log, memory, _ := strings.Cut(p.stderr.String(), "VmHWM:")
	var peak int
	if _, err := fmt.Sscan(memory, &peak); err != nil && runtime.GOOS == "linux" {
		t.Fatalf("no peak in %q: %v", &p.stderr, err)
	}
	slowAttempts := strings.Count(log, "rebound: holding the command's output") // as on a busy machine
	if left, _ := os.ReadDir(p.Dir); peak > 50_000 || len(left) > 0 || strings.Count(log, "\n")-slowAttempts != 1 {
		t.Errorf("a peak of %d kB, and files: %v %s", peak, left, &p.stderr)
	}
}
