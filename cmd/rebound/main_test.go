//go:build unix

package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// TestMain builds the command as users get it, and puts it on the PATH, with the shell and its utilities.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rebound-test")
	if err == nil {
		build := exec.Command("go", "build", "-o", dir, ".")
		build.Stderr = os.Stderr
		err = build.Run()
	}
	if err == nil {
		err = os.Setenv("PATH", dir+":"+os.Getenv("PATH")+":/usr/bin:/bin")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	status := m.Run()
	os.RemoveAll(dir)
	os.Exit(status)
}

// needs skips a test for want of a program that not every system has. In CI that is a failure.
func needs(t *testing.T, program string) {
	if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
		t.Skip(err)
	}
}

// A transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *transcript) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *transcript) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// A process runs in a folder and a session of its own, and so has no terminal.
type process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr transcript
}

func command(t *testing.T, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, args[0], args[1:]...), t: t}
	p.Dir, p.Stdout, p.Stderr, p.WaitDelay = t.TempDir(), &p.stdout, &p.stderr, time.Second
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.Env = append(os.Environ(), "TMPDIR="+p.Dir)
	return p
}

func (p *process) start() *process {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

func (p *process) want(status int, stdout string, inStderr ...string) {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	_ = p.Wait()
	ok := p.ProcessState.ExitCode() == status && p.stdout.String() == stdout
	for _, text := range inStderr {
		ok = ok && strings.Contains(p.stderr.String(), text)
	}
	if !ok {
		p.t.Errorf("%q: %v, want %d\nstdout: %.200q, want %.200q\nstderr: %s", p.Args, p.ProcessState, status, &p.stdout, stdout, &p.stderr)
	}
}

func (p *process) file(name string) string {
	text, _ := os.ReadFile(filepath.Join(p.Dir, name))
	return string(text)
}

func await(t *testing.T, output fmt.Stringer, text string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !strings.Contains(output.String(), text); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("no %q in %q", text, output)
		}
	}
}

func startFlaky(t *testing.T, args ...string) (url string, server *process) {
	server = command(t, append([]string{"rebound", "flaky"}, args...)...)
	await(t, &server.start().stdout, "\n")
	url, _ = bufio.NewReader(strings.NewReader(server.stdout.String())).ReadString('\n')
	t.Cleanup(func() { _ = server.Wait() })
	return strings.TrimSpace(url), server
}

func TestCurlSucceedsAgainstAFlakyServer(t *testing.T) {
	needs(t, "curl")
	url, server := startFlaky(t, "--script", "503,503,503,200")
	curl := command(t, "rebound", "run", "-p", "RETRY(4, waitDuration:50ms)", "--", "curl", "-fsS", url+"/a?token=x")
	curl.want(0, "OK\n", "rebound: attempt 3 failed (exit status 22); retrying in 50ms\n")
	_ = server.Process.Signal(syscall.SIGTERM)
	server.want(0, url+"\n", "1 GET /a -> 503\n", "4 GET /a -> 200, ")
}

func TestFlakyLogsJSON(t *testing.T) {
	needs(t, "curl")
	first, server := startFlaky(t, "--json", "--fail-rate", "100%", "--fail-with", "429:retry-after=7")
	url := strings.Split(first, `"`)[3]
	command(t, "curl", "-s", "-o", os.DevNull, "-w", "%{http_code} %header{retry-after}", "-d", "abc", url).want(0, "429 7")
	await(t, &server.stdout, `"method":"POST","path":"/","bytes":3,"reply":"429:retry-after=7"}`)
}
