// Report runs every row, Rebound and its peers interleaved. It prints the medians as the
// table in docs/performance.md, and then how each of the project's own targets stands.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/bench"
)

func main() {
	testing.Init()
	rounds := flag.Int("rounds", 7, "runs of each contender")
	each := flag.String("each", "200ms", "length of one run")
	cpu := flag.Int("cpu", 1, "GOMAXPROCS")
	only := flag.String("only", "", "run the rows whose name holds this text")
	flag.Parse()
	if err := flag.Set("test.benchtime", *each); err != nil {
		log.Fatal(err)
	}
	runtime.GOMAXPROCS(*cpu)

	var out report
	fmt.Println("| Work | Rebound | Peers | Best peer ÷ Rebound |\n|---|---|---|---|")
	for _, row := range bench.Rows() {
		if strings.Contains(row.Name, *only) {
			out.times(row, measure(row, *rounds))
		}
	}
	if *only == "" || *only == "memory" {
		out.memory(bench.BytesPerKey())
		added, err := bench.AddedSizes(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		out.sizes(added)
	}
	out.printTargets()
}

type result struct {
	ns     float64
	allocs int64
}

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

// measure returns the median of each contender, and then of each bare one. Taking turns spreads any drift of the
// machine over all of them.
func measure(row bench.Row, rounds int) []result {
	contenders := slices.Concat(row.Contenders, row.Bare)
	runs := make([][]result, len(contenders))
	for range rounds {
		floor := once(row.Floor)
		for i, c := range contenders {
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
