package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// AddedSize builds the programs under size, stripped, and returns the bytes that
// each library adds to the baseline.
func AddedSize(ctx context.Context) (rebound, failsafe int64, err error) {
	dir, err := os.MkdirTemp("", "rebound-size")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(dir)
	sizes := map[string]int64{}
	for _, name := range []string{"none", "rebound", "failsafe"} {
		binary := filepath.Join(dir, name)
		build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags=-s -w", "-o", binary,
			"github.com/rebound-go/rebound/bench/size/"+name)
		if out, err := build.CombinedOutput(); err != nil {
			return 0, 0, fmt.Errorf("building %s: %w\n%s", name, err, out)
		}
		info, err := os.Stat(binary)
		if err != nil {
			return 0, 0, err
		}
		sizes[name] = info.Size()
	}
	return sizes["rebound"] - sizes["none"], sizes["failsafe"] - sizes["none"], nil
}
