package bench

import (
	"flag"
	"slices"
	"testing"
)

func Benchmark(b *testing.B) {
	for _, row := range Rows() {
		for _, c := range slices.Concat(row.Contenders, row.Bare) {
			b.Run(row.Name+"/"+c.Name, c.Run)
		}
	}
}

func TestEveryContenderDoesItsRowsWork(t *testing.T) {
	benchtime := flag.Lookup("test.benchtime").Value
	before := benchtime.String()
	t.Cleanup(func() { _ = benchtime.Set(before) })
	if err := benchtime.Set("30x"); err != nil {
		t.Fatal(err)
	}
	for _, row := range Rows() {
		for _, c := range slices.Concat(row.Contenders, row.Bare) {
			skipped := false
			result := testing.Benchmark(func(b *testing.B) {
				defer func() { skipped = b.Skipped() }()
				c.Run(b)
			})
			if result.N != 30 && !skipped {
				t.Errorf("%s: %s failed", row.Name, c.Name)
			}
		}
	}
}

func TestEachProgramStaysWithinItsSize(t *testing.T) {
	added, err := AddedSizes(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range Programs {
		if added[p.Name] > p.Target {
			t.Errorf("%s adds %d KiB, and may add %d", p.About, added[p.Name]>>10, p.Target>>10)
		}
	}
}
