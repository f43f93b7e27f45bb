package bench

import (
	"flag"
	"testing"
)

func Benchmark(b *testing.B) {
	for _, row := range Rows() {
		for _, c := range row.Contenders {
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
		for _, c := range row.Contenders {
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

// The ceiling guards against growth, such as a heavy import. It is not the target,
// which docs/performance.md gives.
func TestBinarySizeStaysUnderItsCeiling(t *testing.T) {
	const ceiling = 440 << 10
	ours, theirs, err := AddedSize(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if ours > ceiling {
		t.Errorf("Rebound adds %d KiB and failsafe-go %d KiB", ours>>10, theirs>>10)
	}
}
