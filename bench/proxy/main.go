//go:build linux

// Proxy measures rebound proxy beside other proxies: what each loses under faults, and how fast and large each is.
// Everything listens on loopback. Run it with make proxy.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		log.Fatal(roles[os.Args[1]](os.Args[2:]))
	}
	only := flag.String("only", "", "faults or speed")
	rounds := flag.Int("rounds", 7, "runs of each proxy, for speed")
	each := flag.Duration("each", 2*time.Second, "length of one run, in whole seconds")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l := &lab{ctx: ctx, dir: must(os.MkdirTemp("", "rebound-proxy-bench"))}
	defer l.close()

	l.build("..")
	for _, ask := range [][]string{{"caddy", "version"}, {"nginx", "-v"}, {"traefik", "version"}} {
		said := must(exec.CommandContext(ctx, ask[0], ask[1]).CombinedOutput())
		fmt.Printf("%s %s\n", ask[0], regexp.MustCompile(`\d+(\.\d+)+`).Find(said))
	}
	if *only != "speed" {
		l.compareFaults()
	}
	if *only != "faults" {
		l.compareSpeed(*rounds, *each)
	}
}

func (l *lab) rebound() string { return filepath.Join(l.dir, "rebound") }

// build compiles the command from the repository at root, as a release does.
func (l *lab) build(root string) {
	build := exec.CommandContext(l.ctx, "go", "build", "-C", root, "-o", l.rebound(), "./cmd/rebound")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	check(build.Run())
}

// check panics, so that the deferred calls end every process.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
