package runner

import (
	"bytes"
	"fmt"
	"io"
	"os"
)

const (
	chunkSize = 32 << 10
	inMemory  = 1 << 20
)

// A spool keeps bytes: the first megabyte in memory, and the rest in a file that
// has no name.
type spool struct {
	limit  int64
	head   []byte
	file   *os.File
	inFile int64
}

func (s *spool) size() int64 { return int64(len(s.head)) + s.inFile }

// keep adds all of p, or none of it.
func (s *spool) keep(p []byte) (err error) {
	if s.size()+int64(len(p)) > s.limit {
		return fmt.Errorf("it is longer than the --spool-limit of %s", byteCount(s.limit))
	}
	if s.file == nil && len(s.head)+len(p) <= inMemory {
		s.head = append(s.head, p...)
		return nil
	}
	if s.file == nil {
		if s.file, err = anonymousFile(); err != nil {
			return err
		}
	}
	if _, err = s.file.WriteAt(p, s.inFile); err == nil {
		s.inFile += int64(len(p))
	}
	return err
}

func (s *spool) copyTo(w io.Writer) error {
	_, err := io.Copy(w, s.from(0))
	return err
}

// from returns what is kept, but for its first bytes.
func (s *spool) from(offset int64) io.Reader {
	inHead := min(offset, int64(len(s.head)))
	head, inFile := bytes.NewReader(s.head[inHead:]), offset-inHead
	if s.file == nil {
		return head
	}
	return io.MultiReader(head, io.NewSectionReader(s.file, inFile, s.inFile-inFile))
}

func (s *spool) empty() {
	if s.file != nil {
		_ = s.file.Close()
	}
	*s = spool{limit: s.limit}
}

// byteCount prints a number of bytes.
func byteCount(n int64) string {
	for i, unit := range []string{"GiB", "MiB", "KiB"} {
		if scale := int64(1) << (30 - 10*i); n >= scale {
			return fmt.Sprintf("%.4g %s", float64(n)/float64(scale), unit)
		}
	}
	return fmt.Sprintf("%d B", n)
}
