package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/internal/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A workspace is a user's project: a Go module, with the npm packages installed.
type workspace struct {
	t   testing.TB
	dir string
}

func newWorkspace(t *testing.T) workspace {
	w, modules := workspace{t, t.TempDir()}, must(filepath.Abs("node_modules"))
	if _, err := os.Stat(modules); err != nil {
		t.Fatal("the npm packages are missing; run make test, or npm ci in e2e")
	}
	if err := os.Symlink(modules, filepath.Join(w.dir, "node_modules")); err != nil {
		t.Fatal(err)
	}
	w.write("go.mod", "module user\n\ngo 1.22\n")
	return w
}

func (w workspace) write(name, text string) string {
	path := filepath.Join(w.dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
		w.t.Fatal("cannot write", path)
	}
	return path
}

func parse(line string) spec.Policy {
	steps, err := builtin.Parse(line)
	if err != nil {
		panic(line + ": " + err.Message)
	}
	return steps
}

func (w workspace) generate(name, target, line string, opts gen.Options) string {
	return w.write(name, must(gen.Generate(target, parse(line), opts)).Code)
}

func (w workspace) run(stdin []byte, args ...string) []byte {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.t.Context(), 9*time.Minute)
	defer cancel()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Stdin, cmd.Stderr = w.dir, bytes.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		w.t.Fatalf("%.200q: %v\n%s%s", args, err, out, &stderr)
	}
	return out
}

func buildCommand(t testing.TB) string {
	binary := filepath.Join(t.TempDir(), "rebound")
	workspace{t, ".."}.run(nil, "go", "build", "-o", binary, "./cmd/rebound")
	return binary
}
