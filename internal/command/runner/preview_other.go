//go:build !linux

package runner

import "os"

// preview does nothing here, since only Linux can copy from a pipe and leave it as it was.
func preview(_, _ *os.File, _ int, _ <-chan struct{}) (shown int, wanted bool) { return 0, true }
