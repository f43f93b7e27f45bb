package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// A Program is one of those under size, which does a little with one part of a library.
type Program struct {
	Name, About string
	Target      int64 // the most that it may add, in bytes
}

// Programs lists what AddedSizes measures.
var Programs = []Program{
	{"retry", "package `retry`", 50 << 10},
	{"typed", "`New` with Timeout, Retry and CircuitBreaker", 268 << 10},
	{"parsed", "`Parse`, which links every step", 500 << 10},
}

// PeerProgram has failsafe-go's timeout, retry policy and breaker.
const PeerProgram = "failsafe"

// AddedSizes builds the programs, stripped, and returns the bytes that each adds to one that uses no library.
func AddedSizes(ctx context.Context) (map[string]int64, error) {
	dir, err := os.MkdirTemp("", "rebound-size")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	baseline, err := sizeOf(ctx, dir, "none")
	if err != nil {
		return nil, err
	}
	added := map[string]int64{}
	for _, p := range append([]Program{{Name: PeerProgram}}, Programs...) {
		size, err := sizeOf(ctx, dir, p.Name)
		if err != nil {
			return nil, err
		}
		added[p.Name] = size - baseline
	}
	return added, nil
}

func sizeOf(ctx context.Context, dir, name string) (int64, error) {
	binary := filepath.Join(dir, name)
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", binary,
		"github.com/rebound-go/rebound/bench/size/"+name)
	if out, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building %s: %w\n%s", name, err, out)
	}
	info, err := os.Stat(binary)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}
