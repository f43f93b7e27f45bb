package rebound_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module, yaml = "github.com/rebound-go/rebound", "go.yaml.in/yaml"

// An importRule says what a package may link, directly or not.
type importRule struct {
	packages   []string
	notStd     []string // standard packages that it must not link
	thirdParty []string // modules that it may link
}

var (
	heavy       = []string{"net/http", "log/slog", "regexp", "encoding/json"}
	importRules = []importRule{
		{packages: []string{
			"", "/adaptive", "/backoff", "/breaker", "/cache", "/driver", "/ratelimit", "/reboundsql", "/retry", "/internal/attempt", "/internal/builtin", "/internal/builtin/randomline",
			"/internal/engine", "/internal/event", "/internal/fault", "/internal/seam", "/internal/spec", "/internal/status", "/internal/virtual", "/internal/words",
		}, notStd: heavy},
		{packages: []string{"/reboundhttp", "/reboundslog", "/reboundtest", "/toolcall", "/internal/lazy", "/examples/cookbook", "/examples/overload", "/examples/quickstart", "/examples/tutorial/call", "/internal/command/flaky"}},
		{packages: []string{"/reboundadmin", "/internal/command/status"}},
		// These also run as WebAssembly, where net/http would double the download.
		{packages: []string{
			"/config", "/internal/yamlfile", "/internal/profile", "/internal/route", "/internal/command/explain", "/internal/command/check", "/internal/command/gen",
			"/internal/command/chart", "/internal/command/plot", "/internal/command/sim", "/internal/command/studio", "/internal/command/studio/web", "/internal/command/studio/site",
			"/internal/command/tune",
		}, notStd: []string{"net/http"}, thirdParty: []string{yaml}},
		{packages: []string{"/examples/hotreload", "/examples/tutorial/shop", "/internal/command/studio/server"}, thirdParty: []string{yaml}},
		{packages: []string{"/internal/command/learn"}, thirdParty: []string{"golang.org/x/text"}},
		{packages: []string{"/cmd/rebound", "/internal/command/cli", "/internal/command/proxy", "/internal/command/runner", "/internal/command/mcp"}, thirdParty: []string{
			yaml, "github.com/spf13/", "github.com/inconshreveable/mousetrap", "golang.org/x/term", "golang.org/x/sys", "golang.org/x/text", "github.com/VictoriaMetrics/metrics", "github.com/valyala/",
		}},
	}
)

func TestPackagesKeepToTheirImportRules(t *testing.T) {
	for _, goos := range []string{"linux", "darwin", "windows"} {
		list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Deps " "}}{{end}}`, "./...")
		list.Env = append(os.Environ(), "GOOS="+goos)
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(out)) {
			deps := strings.Fields(line)
			name := strings.TrimPrefix(deps[0], module)
			at := slices.IndexFunc(importRules, func(r importRule) bool { return slices.Contains(r.packages, name) })
			if at < 0 {
				t.Errorf("%s has no import rule", deps[0])
				continue
			}
			for _, dep := range deps[1:] {
				first, _, _ := strings.Cut(dep, "/")
				foreign := strings.Contains(first, ".") && !strings.HasPrefix(dep, module)
				allowed := slices.ContainsFunc(importRules[at].thirdParty, func(m string) bool { return strings.HasPrefix(dep, m) })
				if foreign && !allowed || slices.Contains(importRules[at].notStd, dep) {
					t.Errorf("%s links %s on %s", deps[0], dep, goos)
				}
			}
		}
	}
}

func TestTheRootModuleHasNoReplace(t *testing.T) {
	if mod, err := os.ReadFile("go.mod"); err != nil || strings.Contains(string(mod), "replace") {
		t.Errorf("a replace would break go install: %v\n%s", err, mod)
	}
}

func TestTheContribModulesUsePublicPackagesAlone(t *testing.T) {
	err := filepath.WalkDir("contrib", func(path string, _ fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); strings.HasSuffix(path, ".go") && strings.Contains(string(text), module+"/internal/") {
			t.Errorf("%s imports an internal package", path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
