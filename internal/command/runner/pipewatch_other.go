//go:build unix && !linux

package runner

import (
	"errors"
	"os"
)

// watchPipe fails here, since only Linux reports the use of a pipe.
func watchPipe(*os.File, int) (descriptor, error) { return nil, errors.ErrUnsupported }
