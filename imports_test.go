package rebound_test

import (
	"os"
	"os/exec"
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
			"", "/backoff", "/breaker", "/ratelimit", "/retry", "/internal/adapter", "/internal/fleet", "/internal/seam", "/internal/spec", "/internal/status",
			"/internal/spec/spectest", "/internal/virtual",
		}, notStd: heavy},
		{packages: []string{"/reboundhttp", "/reboundslog", "/reboundtest", "/examples/quickstart", "/internal/flaky", "/internal/peer", "/internal/redistest", "/internal/tools"}},
		// These also run as WebAssembly, where net/http would double the download.
		{packages: []string{
			"/config", "/internal/yamlfile", "/internal/profile", "/internal/explain", "/internal/check", "/internal/gen",
			"/internal/chart", "/internal/plot", "/internal/sim", "/internal/studio", "/internal/studio/web", "/internal/studio/site",
		}, notStd: []string{"net/http"}, thirdParty: []string{yaml}},
		{packages: []string{"/examples/hotreload", "/internal/studio/server"}, thirdParty: []string{yaml}},
		{packages: []string{"/cmd/rebound", "/internal/cli", "/internal/runner", "/internal/mcp"}, thirdParty: []string{
			yaml, "github.com/spf13/", "github.com/inconshreveable/mousetrap", "golang.org/x/term", "golang.org/x/sys",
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
