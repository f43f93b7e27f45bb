package sim

import (
	"os"
	"runtime/debug"
)

// PaceCollector suits the whole process's garbage collector to simulating, until restore is called. With
// a small heap it runs seldom, since each cycle scans every call's stack, and near 1 GiB it runs often.
// What the user has set in the environment stays.
func PaceCollector() (restore func()) {
	const percent, limit = 400, 900 << 20
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	oldPercent, oldLimit := debug.SetGCPercent(percent), debug.SetMemoryLimit(limit)
	return func() {
		debug.SetGCPercent(oldPercent)
		debug.SetMemoryLimit(oldLimit)
	}
}
