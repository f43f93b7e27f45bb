package runner

import (
	"os"
	"slices"
	"strings"

	"github.com/rebound-go/rebound/internal/lazy"
)

// A descriptor is an open file beyond the standard three, as from 3<file, which
// every attempt shares.
type descriptor interface {
	// spent says why another attempt could not find it as the first did, or is nil.
	spent() error
}

// A rewinder is a descriptor that has a position.
type rewinder interface {
	// number is the descriptor's, in the command.
	number() int
	rewind() (*os.File, error)
	finish()
}

type descriptors []descriptor

func (all descriptors) spent() error {
	for _, d := range all {
		if err := d.spent(); err != nil {
			return err
		}
	}
	return nil
}

// rewind returns the files from descriptor 3 on, as the first attempt found them.
func (all descriptors) rewind(files []*os.File) (_ []*os.File, err error) {
	files = slices.Clone(files)
	for _, d := range all {
		if r, ok := d.(rewinder); ok && err == nil {
			files[r.number()-3], err = r.rewind()
		}
	}
	return files, err
}

func (all descriptors) finish() {
	for _, d := range all {
		if r, ok := d.(rewinder); ok {
			r.finish()
		}
	}
}

var descriptorPath = lazy.Regexp(`/(dev|proc/self)/fd/([3-9]|\d\d+)\b`)

// pipeIn returns a pipe that the arguments name, or "". The standard streams do not
// count, since /dev/stdin and the like mean other pipes to the command.
func pipeIn(args []string) string {
	paths := descriptorPath().FindAllString(strings.Join(args, " "), -1)
	for _, arg := range args[1:] {
		_, value, _ := strings.Cut(arg, "=")
		paths = append(paths, arg, value, strings.TrimPrefix(arg, "@"))
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.Mode()&os.ModeNamedPipe != 0 && (descriptorPath().MatchString(path) || !sameAsAny(info, os.Stdin, os.Stdout, os.Stderr)) {
			return path
		}
	}
	return ""
}

func sameAsAny(info os.FileInfo, files ...*os.File) bool {
	return slices.ContainsFunc(files, func(file *os.File) bool {
		other, err := file.Stat()
		return err == nil && os.SameFile(info, other)
	})
}
