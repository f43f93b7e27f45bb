package main

import (
	"fmt"
	"math"
	"strings"

	"github.com/rebound-go/rebound/bench"
)

// A report prints the rows of the table, and keeps those of the targets for the end.
type report struct{ targets []string }

func (r result) String() string {
	switch {
	case r.ns >= 1e6:
		return fmt.Sprintf("%.1f ms", r.ns/1e6)
	case r.ns >= 1e4:
		return fmt.Sprintf("%.0f µs [%d]", r.ns/1e3, r.allocs)
	}
	return fmt.Sprintf("%.0f ns [%d]", r.ns, r.allocs)
}

func (r *report) times(row bench.Row, results []result) {
	times, own := map[string]float64{bench.Fastest: math.Inf(1)}, results[0].ns
	var others []string
	for i, c := range row.Contenders[1:] {
		peer := results[i+1]
		times[c.Name], times[bench.Fastest] = peer.ns, min(times[bench.Fastest], peer.ns)
		others = append(others, c.Name+" "+peer.String())
	}
	for i, c := range row.Bare {
		others = append(others, "*"+c.Name+" "+results[len(row.Contenders)+i].String()+"*")
	}
	printRow(row.Name, results[0].String(), strings.Join(others, ", "), times[bench.Fastest]/own)
	for _, target := range row.Targets {
		ratio := times[target.Peer] / own
		r.target(row.Name, fmt.Sprintf("%s %.2f×", target.Peer, ratio), fmt.Sprintf("%.2g×", target.Ratio), ratio >= target.Ratio)
	}
}

// memory takes the bytes for each key of Rebound, x/time and go-limiter.
func (r *report) memory(sizes []float64) {
	const name, most = "Memory of a token bucket, for each of 100,000 keys", 48
	own := fmt.Sprintf("%.0f B", sizes[0])
	printRow(name, own, fmt.Sprintf("x/time in a locked map %.0f B, go-limiter %.0f B", sizes[1], sizes[2]), min(sizes[1], sizes[2])/sizes[0])
	r.target(name, own, fmt.Sprintf("%d B", most), sizes[0] <= most)
}

func (r *report) sizes(added map[string]int64) {
	kib := func(bytes int64) string { return fmt.Sprintf("%d KiB", bytes>>10) }
	peer := added[bench.PeerProgram]
	for _, p := range bench.Programs {
		name, own := "Size of "+p.About, added[p.Name]
		if p.Name == "retry" { // the peer's program does more
			printRow(name, kib(own), "", math.Inf(1))
		} else {
			printRow(name, kib(own), "failsafe with those three steps "+kib(peer), float64(peer)/float64(own))
		}
		r.target(name, kib(own), kib(p.Target), own <= p.Target)
	}
}

// printRow takes an infinite ratio for a row that has no peer.
func printRow(name, own, others string, ratio float64) {
	text := fmt.Sprintf("%.2f×", ratio)
	if math.IsInf(ratio, 1) {
		text = "–"
	} else if ratio < 0.995 {
		text = "**" + text + "**"
	}
	fmt.Printf("| %s | %s | %s | %s |\n", name, own, others, text)
}

func (r *report) target(name, got, want string, met bool) {
	if !met {
		want += " **missed**"
	}
	r.targets = append(r.targets, fmt.Sprintf("| %s | %s | %s |", name, got, want))
}

func (r *report) printTargets() {
	fmt.Printf("\n| Work | Measured | Target |\n|---|---|---|\n%s\n", strings.Join(r.targets, "\n"))
}
