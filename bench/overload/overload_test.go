package overload

import (
	"flag"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	full    = flag.Bool("overload.full", false, "print the tables of docs/overload.md")
	only    = flag.String("overload.only", "", "run the scenarios whose name matches this regular expression")
	alone   = flag.Bool("overload.alone", false, "run Rebound alone")
	workers = flag.Int("overload.workers", 8, "the workers in the table of other cases; at least 4")
	seeds   = flag.Int("overload.seeds", small.seeds, "the seeds in the table of other cases")
)

var small = size{workers: 8, warm: 240, measured: 120, seeds: 3}

func TestReboundMeetsItsTargetsAtEightWorkers(t *testing.T) {
	for _, sc := range compared {
		if r := sc.run(t, auto, size{workers: 8, warm: 30, measured: 120, seeds: 1}); sc.misses(r) {
			t.Errorf("%s: goodput / refused / median / settled = %v", sc.name, r)
		}
	}
}

// Each client sees the others' queue as calls that have grown slower, and must not outbid them until all calls time out.
func TestAFewClientsDoNotCrowdAServerIntoCollapse(t *testing.T) {
	sc := scenario{load: step(0.7, 3), server: newCrowd, clients: 3}
	if r := sc.run(t, auto, size{workers: 8, warm: 240, measured: 120, seeds: 2}); r.goodput < 60 {
		t.Errorf("goodput / refused / median / settled = %v", r)
	}
}

// With one worker at half load, latency is exponential with a mean of two service times.
func TestTheModelAgreesWithQueueingTheory(t *testing.T) {
	r := scenario{load: steady(0.5), patience: 100}.run(t, unguarded, size{workers: 1, measured: 1500, seeds: 1})
	if want := 2 * math.Ln2; math.Abs(r.median/want-1) > 0.08 || r.goodput != 100 {
		t.Errorf("got %v, want all served with a median of %.2f", r, want)
	}
}

func TestTableOfPeers(t *testing.T) {
	contenders := beside(peers...)
	for _, s := range []size{small, {workers: 400, warm: 240, measured: 120, seeds: 1}} {
		t.Run(fmt.Sprint(s.workers), func(t *testing.T) {
			heading(t, fmt.Sprintf("%d workers", s.workers), contenders)
			worst := slices.Repeat([]float64{math.Inf(1)}, len(contenders))
			for _, sc := range chosen(compared) {
				cells := []string{sc.name}
				for i, c := range contenders {
					r := sc.run(t, c, s)
					worst[i] = min(worst[i], r.goodput)
					cells = append(cells, r.String())
					if i == 0 && sc.misses(r) {
						cells[1] += " **missed**"
					}
				}
				printRow(cells)
			}
			cells := []string{"Worst goodput"}
			for _, goodput := range worst {
				cells = append(cells, fmt.Sprintf("%.1f", goodput))
			}
			printRow(cells)
		})
	}
}

func TestTableOfOtherCases(t *testing.T) {
	contenders, s := beside(unguarded), small
	s.workers, s.seeds = *workers, *seeds
	heading(t, fmt.Sprintf("%d workers", s.workers), contenders)
	for _, sc := range chosen(others) {
		cells := []string{sc.name}
		for _, c := range contenders {
			cells = append(cells, sc.run(t, c, s).String())
		}
		printRow(cells)
	}
}

// beside returns Rebound, and then its rivals unless they are not wanted.
func beside(rivals ...contender) []contender {
	if *alone {
		return []contender{auto}
	}
	return append([]contender{auto}, rivals...)
}

func chosen(all []scenario) []scenario {
	return slices.DeleteFunc(slices.Clone(all), func(sc scenario) bool { return !regexp.MustCompile(*only).MatchString(sc.name) })
}

// heading begins a table, or skips the test if none was asked for.
func heading(t *testing.T, title string, contenders []contender) {
	if !*full {
		t.Skip("make overload prints this table")
	}
	cells := []string{title}
	for _, c := range contenders {
		cells = append(cells, c.name)
	}
	fmt.Println()
	printRow(cells)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func printRow(cells []string) { fmt.Println("|", strings.Join(cells, " | "), "|") }
