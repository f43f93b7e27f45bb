//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
	"testing"
)

// withRetries runs a line of bash, in which "try SCRIPT" runs a script that fails until its third attempt.
func withRetries(t *testing.T, line string) *process {
	const try = `try() { rebound run -p "$0" -- bash -c "$1"'; [ $REBOUND_ATTEMPT = 3 ]' "${@:2}"; }; printf 'a\nb\nc\n' >file; `
	return command(t, "bash", "-c", try+line, thrice)
}

func TestAnInheritedFileIsRewound(t *testing.T) {
	withRetries(t, `try 'cat <&3' 3<file`).want(0, "a\nb\nc\n")
	withRetries(t, `try 'cat <&7' 7<>file`).want(0, "a\nb\nc\n")
	withRetries(t, `try 'cat <&200' 200<file`).want(0, "a\nb\nc\n")
	// It goes back to where it was, and is left where the last attempt left it.
	withRetries(t, `{ read -u 3; try 'read -u 3 l; echo "<$l>"'; cat <&3; } 3<file`).want(0, "<b>\nc\n")
}

// The loop reads on while the first attempt runs, and once more after the retries.
func TestARetryInTheBackgroundDoesNotRewindItsLoop(t *testing.T) {
	const (
		job  = `try 'touch began; until [ -e next ]; do sleep 0.05; done'`
		loop = `until [ -e began ]; do sleep 0.05; done; read -u $fd; touch next; wait; cat <&$fd`
	)
	withRetries(t, `fd=0; { read; `+job+` <&0 & `+loop+`; } <file`).want(0, "c\n")
	withRetries(t, `fd=3; { read -u 3; `+job+` & `+loop+`; } 3<file`).want(0, "c\n")
}

func TestTheInputIsLeftWhereTheLastAttemptLeftIt(t *testing.T) {
	withRetries(t, `{ try 'read l; [ $REBOUND_ATTEMPT = 3 ] && read l; echo "<$l>"'; cat; } <file`).want(0, "<b>\nc\n")
}

func TestARetryCanLockAFileThatAnEarlierAttemptLocked(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux comes with flock(1)")
	}
	withRetries(t, `try 'flock -n 3 && cat <&3' 3<file`).want(0, "a\nb\nc\n")
}

func TestEveryDescriptorReachesEveryAttempt(t *testing.T) {
	withRetries(t, `for n in $(seq 3 20); do eval "echo | try 'cat <&$n >>got' $n<file"; done; grep -c a got`).want(0, "54\n")
}

func TestADescriptorThatCannotBeRewoundPreventsARetry(t *testing.T) {
	withRetries(t, `try 'cat <&3' 3< <(echo once)`).want(1, "once\n", "descriptor 3 is a pipe")
	withRetries(t, `try 'cat <&3' 3< <(sleep 0.3; echo late)`).want(1, "late\n", "descriptor 3 is a pipe")
	withRetries(t, `try 'read -u 3 l; echo $l' 3< <(yes)`).want(1, "y\n", "descriptor 3 is a pipe")
	withRetries(t, `try 'echo row >&3' 3>out; cat out`).want(0, "row\n", "descriptor 3 was written to")
	withRetries(t, `mkfifo fifo; echo once >fifo & try 'cat $0' fifo`).want(1, "once\n", "fifo is a pipe")

	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	near, far := os.NewFile(uintptr(pair[0]), "near"), os.NewFile(uintptr(pair[1]), "far")
	defer func() { _, _ = near.Close(), far.Close() }()
	syscall.CloseOnExec(pair[0])
	syscall.CloseOnExec(pair[1])
	_, _ = near.WriteString("one\ntwo\nthree\n")
	socket := withRetries(t, `try 'read -u 3 l; echo $l'`)
	socket.ExtraFiles = []*os.File{far}
	socket.want(1, "one\n", "descriptor 3 is a socket")
}

func TestADescriptorThatLosesNothingPreventsNoRetry(t *testing.T) {
	withRetries(t, `try 'echo line >&3' 3>>log; cat log`).want(0, "line\nline\nline\n")
	withRetries(t, `try 'echo line >&3' 2>log 3>&2; grep -c line log`).want(0, "3\n")
	withRetries(t, `try 'echo ok' 3</dev/null 4<. 9>lock`).want(0, "ok\n")
	withRetries(t, `echo in | try 'cat $0' /dev/stdin`).want(0, "in\n")
}

func TestOnLinuxOnlyAPipeThatWasUsedPreventsARetry(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux reports the use of a pipe")
	}
	withRetries(t, `while read -u 3 i; do try "echo $i"; done 3< <(seq 2)`).want(0, "1\n2\n")
	withRetries(t, `try 'echo row >&3' 3>&1 >/dev/null | cat`).want(0, "row\n", "descriptor 3 is a pipe")

	r, w, _ := os.Pipe()
	defer func() { _, _ = r.Close(), w.Close() }()
	_, _ = w.WriteString("slot\n")
	jobs := withRetries(t, `try 'read -u 3 l; echo $l; echo $l >&4'`)
	jobs.ExtraFiles = []*os.File{r, w}
	jobs.want(0, "slot\n")
}
