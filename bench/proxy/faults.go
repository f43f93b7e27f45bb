//go:build linux

package main

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	callsOfEachKind = 500
	callGap         = 10 * time.Millisecond // between two of a kind
	patience        = 10 * time.Second
)

// A fault is how the first replica behaves, and what is done to the two while the calls come.
type fault struct {
	name, behaviour string
	inflict         func(s *service)
}

var faults = []fault{
	{"Replicas are killed and restarted in turn", healthy, func(s *service) {
		for i, pause := range []time.Duration{500 * time.Millisecond, 2500 * time.Millisecond} { // in which every proxy forgives the first
			time.Sleep(pause)
			s.replicas[i].kill()
			time.Sleep(500 * time.Millisecond)
			s.restart(i)
		}
	}},
	{"Both are down for 0.5 s", healthy, func(s *service) {
		time.Sleep(time.Second)
		s.replicas[0].kill()
		s.replicas[1].kill()
		time.Sleep(500 * time.Millisecond)
		s.restart(0)
		s.restart(1)
	}},
	{"One drops every fifth connection after the work", dropping, func(*service) {}},
	{"One answers 503", unavailable, func(*service) {}},
	{"One freezes for 4 s", healthy, func(s *service) {
		time.Sleep(500 * time.Millisecond)
		check(s.replicas[0].Process.Signal(syscall.SIGSTOP))
		time.Sleep(4 * time.Second)
		check(s.replicas[0].Process.Signal(syscall.SIGCONT))
	}},
}

// A service is two replicas with one ledger.
type service struct {
	*lab
	ledger   string
	replicas [2]*process
}

func (s *service) startReplica(address, behaviour string) *process {
	return s.start(address, must(os.Executable()), "replica", address, s.ledger, behaviour)
}

func (s *service) restart(i int) { s.replicas[i] = s.startReplica(s.replicas[i].address, healthy) }

func (l *lab) compareFaults() {
	fmt.Printf("\nOf %d GETs and as many POSTs: GETs lost / POSTs lost / POSTs doubled\n\n| Fault | rebound | Caddy | nginx |\n|---|---|---|---|\n", callsOfEachKind)
	for _, f := range faults {
		fmt.Print("| ", f.name, " |")
		for _, c := range []contender{rebound, caddy, nginx} {
			fmt.Print(" ", l.trial(f, c), " |")
		}
		fmt.Println()
	}
}

func (l *lab) trial(f fault, c contender) string {
	defer l.killAll()
	s := &service{lab: l, ledger: l.write("ledger", "")}
	s.replicas[0] = s.startReplica(freeAddress(), f.behaviour)
	s.replicas[1] = s.startReplica(freeAddress(), healthy)
	listen := freeAddress()
	l.start(listen, c.command(l, listen, s.replicas[0].address, s.replicas[1].address)...)

	var lostGETs, lostPOSTs int64
	var callers sync.WaitGroup
	callers.Go(func() { lostGETs = call(http.MethodGet, listen) })
	callers.Go(func() { lostPOSTs = call(http.MethodPost, listen) })
	f.inflict(s)
	callers.Wait()

	doubled, times := 0, map[string]int{}
	for id := range strings.Lines(string(must(os.ReadFile(s.ledger)))) {
		if times[id]++; times[id] == 2 {
			doubled++
		}
	}
	return fmt.Sprintf("%d / %d / %d", lostGETs, lostPOSTs, doubled)
}

// call makes calls at a steady rate, and returns how many got no whole 200. Each has a new connection, so that net/http resends none.
func call(method, address string) int64 {
	client := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	var lost atomic.Int64
	var calls sync.WaitGroup
	began := time.Now()
	for id := range callsOfEachKind {
		time.Sleep(time.Until(began.Add(time.Duration(id) * callGap)))
		var body io.Reader
		if method == http.MethodPost {
			body = strings.NewReader(strconv.Itoa(id))
		}
		calls.Go(func() {
			if !succeeds(client, must(http.NewRequest(method, "http://"+address, body))) {
				lost.Add(1)
			}
		})
	}
	calls.Wait()
	return lost.Load()
}

func succeeds(client *http.Client, req *http.Request) bool {
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK && string(body) == "ok"
}
