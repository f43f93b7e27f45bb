// Report runs every row, Rebound and its peers interleaved, and prints the medians
// and the ratios as a Markdown table.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/bench"
)

func main() {
	testing.Init()
	rounds := flag.Int("rounds", 7, "runs of each contender")
	each := flag.String("each", "200ms", "length of one run")
	cpus := flag.String("cpu", "1,2", "the values of GOMAXPROCS, each of which gets a table")
	only := flag.String("only", "", "run the rows whose name holds this text")
	flag.Parse()
	if err := flag.Set("test.benchtime", *each); err != nil {
		log.Fatal(err)
	}
	for text := range strings.SplitSeq(*cpus, ",") {
		cpu, err := strconv.Atoi(text)
		if err != nil || cpu < 1 {
			log.Fatalf("-cpu: %q is not a count", text)
		}
		runtime.GOMAXPROCS(cpu)
		fmt.Printf("\n| Work, at -cpu %d | Rebound | Peers | Peer's time ÷ Rebound's (target) |\n|---|---|---|---|\n", cpu)
		for _, row := range bench.Rows() {
			if strings.Contains(row.Name, *only) {
				report(row, measure(row, *rounds))
			}
		}
	}
	if *only == "" || *only == "memory" {
		fmt.Printf("\n| Memory | Rebound | Peers | Peer's size ÷ Rebound's (target) |\n|---|---|---|---|\n")
		sizes := bench.BytesPerKey()
		fmt.Printf("| Token bucket, for each of 100,000 keys | %.0f B (at most 48) | x/time in a locked map %.0f B, go-limiter %.0f B | smallest %.2f× |\n",
			sizes[0], sizes[1], sizes[2], min(sizes[1], sizes[2])/sizes[0])

		added, err := bench.AddedSizes(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("\n| Added to a stripped program | Size | Target |\n|---|---|---|\n")
		for _, p := range bench.Programs {
			target := ""
			if p.Target > 0 {
				target = fmt.Sprintf("%d KiB", p.Target>>10)
			}
			fmt.Printf("| %s | %d KiB | %s |\n", p.About, added[p.Name]>>10, target)
		}
	}
}

type result struct {
	ns     float64
	allocs int64
}

func (r result) String() string { return fmt.Sprintf("%.0f ns [%d]", r.ns, r.allocs) }

func once(run func(*testing.B)) result {
	if run == nil {
		return result{}
	}
	r := testing.Benchmark(run)
	if r.N == 0 {
		log.Fatal("a benchmark failed; run go test in bench to see why")
	}
	return result{float64(r.T) / float64(r.N), r.AllocsPerOp()}
}

// measure returns each contender's median. Taking turns spreads any drift of the
// machine over all of them.
func measure(row bench.Row, rounds int) []result {
	runs := make([][]result, len(row.Contenders))
	for range rounds {
		floor := once(row.Floor)
		for i, c := range row.Contenders {
			r := once(c.Run)
			runs[i] = append(runs[i], result{r.ns - floor.ns, r.allocs - floor.allocs})
		}
	}
	medians := make([]result, len(runs))
	for i, r := range runs {
		slices.SortFunc(r, func(a, b result) int { return int(math.Copysign(1, a.ns-b.ns)) })
		medians[i] = r[len(r)/2]
	}
	return medians
}

func report(row bench.Row, results []result) {
	times := map[string]float64{bench.Fastest: math.Inf(1)}
	var peers, verdicts []string
	for i, c := range row.Contenders[1:] {
		r := results[i+1]
		times[c.Name], times[bench.Fastest] = r.ns, min(times[bench.Fastest], r.ns)
		peers = append(peers, c.Name+" "+r.String())
	}
	for _, target := range row.Targets {
		verdicts = append(verdicts, verdict(target, times[target.Peer]/results[0].ns))
	}
	fmt.Printf("| %s | %s | %s | %s |\n", row.Name, results[0], strings.Join(peers, ", "), strings.Join(verdicts, "; "))
}

func verdict(target bench.Target, ratio float64) string {
	text := fmt.Sprintf("%s %.2f×", target.Peer, ratio)
	if target.Ratio > 0 {
		text += fmt.Sprintf(" (%.2g)", target.Ratio)
	}
	if ratio < target.Ratio {
		text += " **missed**"
	}
	return text
}
