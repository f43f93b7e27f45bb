//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A lab is a folder, and the processes that run in it.
type lab struct {
	ctx     context.Context
	dir     string
	started []*process
}

type process struct {
	*exec.Cmd
	address string
}

// start runs a command, and waits until it listens. It has none of our environment but PATH.
func (l *lab) start(address string, args ...string) *process {
	output := must(os.CreateTemp(l.dir, "output"))
	defer func() { _ = output.Close() }()
	p := &process{exec.CommandContext(l.ctx, args[0], args[1:]...), address}
	p.Dir, p.Stdout, p.Stderr = l.dir, output, output
	p.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + l.dir}
	check(p.Start())
	l.started = append(l.started, p)
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline) && l.ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return p
		}
	}
	panic(fmt.Sprintf("%q is not listening:\n%s", args, must(os.ReadFile(output.Name()))))
}

func (p *process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}

func (l *lab) killAll() {
	for _, p := range l.started {
		p.kill()
	}
	l.started = nil
}

func (l *lab) close() {
	l.killAll()
	os.RemoveAll(l.dir)
}

func (l *lab) write(name, text string) string {
	path := filepath.Join(l.dir, name)
	check(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// nextPort is below those that the system hands out, so that nothing takes one while its replica is down.
var nextPort = 20000

func freeAddress() string {
	for ; nextPort < 30000; nextPort++ {
		if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(nextPort)); err == nil {
			nextPort++
			check(listener.Close())
			return listener.Addr().String()
		}
	}
	panic("no port is free")
}

func (p *process) proc(name string) string {
	return string(must(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.Process.Pid, name))))
}

// processorTime is in user and kernel mode together, which /proc gives in hundredths of a second.
func (p *process) processorTime() time.Duration {
	_, rest, _ := strings.Cut(p.proc("stat"), ") ")
	fields := strings.Fields(rest)
	return time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
}

// peakMB is the most that has been resident, in millions of bytes.
func (p *process) peakMB() float64 {
	return must(strconv.ParseFloat(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindStringSubmatch(p.proc("status"))[1], 64)) * 1024 / 1e6
}
