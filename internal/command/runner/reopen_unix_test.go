//go:build unix

package runner

import (
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestACopyHasTheWholeFileAndAPositionOfItsOwn(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "jobs"))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = file.WriteString("one\ntwo\n")
	b := &bookmark{shared: file, start: 4, own: copyOf(file)}
	defer func() { _, _ = file.Close(), b.own.Close() }()
	again, err := b.rewind()
	if at, _ := b.position(file); at != 8 || err != nil {
		t.Errorf("the file stands at %d, with the error %v", at, err)
	}
	if rest, _ := io.ReadAll(again); string(rest) != "two\n" {
		t.Errorf("a retry reads %q", rest)
	}
}
