//go:build linux

package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const targetMB = 30

// targets are the least that rebound's rate should be, as a multiple of another's.
var targets = map[string]float64{bare.name: 0.9, caddy.name: 1.6, traefik.name: 1.4}

// A runner is a contender that is up, with its requests a second in each round.
type runner struct {
	contender
	*process
	byWall, byProcessor []float64
}

// compareSpeed has each proxy on one core, and wrk and an nginx that answers with two bytes on another. The
// rate by processor time is that of a core of its own, and so holds when other programs share the machine.
func (l *lab) compareSpeed(rounds int, each time.Duration) {
	defer l.killAll()
	a, b := freeAddress(), freeAddress()
	l.start(a, onCore("1", nginxCommand(l, "origin", fmt.Sprintf("server { listen %s; listen %s; return 200 ok; }\n", a, b)))...)
	var runners []*runner
	for _, c := range []contender{rebound, bare, bareTuned, traefik, caddy, nginx} {
		listen := freeAddress()
		runners = append(runners, &runner{contender: c, process: l.start(listen, onCore("0", c.command(l, listen, a, b))...)})
	}
	time.Sleep(2 * time.Second) // Traefik listens before it has its routes
	for round := range rounds {
		for i := range runners {
			l.load(runners[(round+i)%len(runners)], each)
		}
	}
	fmt.Printf("\nMedians of %d rounds of %s, with 64 connections\n\n", rounds, each)
	fmt.Println("| Proxy | Requests a second of its processor time | Of wall time | Peak MB | rebound's multiple, by processor time | By wall time | Target |\n|---|---|---|---|---|---|---|")
	ours := runners[0]
	for _, r := range runners {
		multiple, verdict := medianRatio(ours.byProcessor, r.byProcessor), ""
		if r == ours {
			verdict = judge(fmt.Sprintf("under %d MB", targetMB), r.peakMB() < targetMB)
		} else if target, has := targets[r.name]; has {
			verdict = judge(fmt.Sprint(target), multiple >= target)
		}
		fmt.Printf("| %s | %.0f | %.0f | %.0f | %.2f | %.2f | %s |\n", r.name, median(r.byProcessor), median(r.byWall), r.peakMB(), multiple, medianRatio(ours.byWall, r.byWall), verdict)
	}
}

func judge(target string, met bool) string {
	if met {
		return target + ", met"
	}
	return target + ", MISSED"
}

func onCore(core string, command []string) []string {
	return append([]string{"taskset", "-c", core}, command...)
}

var requestsDone = regexp.MustCompile(`(\d+) requests in`)

func (l *lab) load(r *runner, length time.Duration) {
	command := onCore("1", []string{"wrk", "-t1", "-c64", fmt.Sprintf("-d%.0fs", length.Seconds()), "http://" + r.address + "/"})
	before, began := r.processorTime(), time.Now()
	report := string(must(exec.CommandContext(l.ctx, command[0], command[1:]...).Output()))
	used, took := r.processorTime()-before, time.Since(began)
	if strings.Contains(report, "Non-2xx") {
		panic(r.name + " failed requests:\n" + report)
	}
	requests := must(strconv.ParseFloat(requestsDone.FindStringSubmatch(report)[1], 64))
	r.byWall = append(r.byWall, requests/took.Seconds())
	r.byProcessor = append(r.byProcessor, requests/used.Seconds())
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// medianRatio compares within each round, since the machine's speed drifts.
func medianRatio(ours, theirs []float64) float64 {
	ratios := make([]float64, len(ours))
	for i := range ours {
		ratios[i] = ours[i] / theirs[i]
	}
	return median(ratios)
}
