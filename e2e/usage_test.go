package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/gen"
	"github.com/rebound-go/rebound/reboundtest"
)

var (
	saveAs      = regexp.MustCompile(`Save this as (retry\.\w+)`)
	mainFile    = regexp.MustCompile(`\bmain\.\w+`)
	goCommand   = regexp.MustCompile(`"(go run .*)"`)
	exampleLine = regexp.MustCompile(`(?m)^//\t(.*\n)`)
)

// A first-time user saves the code under the name that its comment gives, copies the example, and changes only the URL.
func TestTheUsageCommentWorksAsItIsWritten(t *testing.T) {
	type form struct {
		target string
		opts   gen.Options
	}
	forms := map[string]form{"go": {target: "go"}, "go in a package": {"go", gen.Options{Package: "api"}}}
	for _, target := range []string{"fetch", "axios", "js"} {
		forms[target] = form{target: target}
		forms[target+" in CommonJS"] = form{target, gen.Options{CommonJS: true}}
		forms[target+" in TypeScript"] = form{target, gen.Options{TypeScript: true}}
	}
	for name, f := range forms {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := reply{Status: 503}
			if f.target == "js" {
				first = reset // withRetry sees only errors
			}
			server := reboundtest.NewServer(first, reply{Status: 201})
			defer server.Close()
			w, code := newWorkspace(t), must(gen.Generate(f.target, builtin.Default(), f.opts)).Code
			var example string
			for _, line := range exampleLine.FindAllStringSubmatch(code, -1) {
				example += strings.ReplaceAll(line[1], "https://example.com/", server.URL)
			}
			if f.opts.Package != "" {
				example = "package main\nimport (\"fmt\"; \"net/http\"; \"user/api\")\nfunc main() {\n" + example +
					"resp, _ := client.Get(\"" + server.URL + "\")\nfmt.Println(resp.StatusCode)\n}"
			}
			if !strings.Contains(example, server.URL) {
				t.Fatal("the example does not call the test's server:", example)
			}
			w.write(filepath.Join(f.opts.Package, saveAs.FindStringSubmatch(code)[1]), code)
			if out := runExample(w, f.target, f.opts, code, example); out != "201\n" || len(server.Requests()) != 2 {
				t.Errorf("%q after %d requests", out, len(server.Requests()))
			}
		})
	}
}

func runExample(w workspace, target string, opts gen.Options, code, example string) string {
	main := mainFile.FindString(code)
	command := []string{"node", main}
	if opts.Package != "" {
		main, command = "main.go", []string{"go", "run", "."}
	} else if target == "go" {
		command = strings.Fields(goCommand.FindStringSubmatch(code)[1])
	}
	w.write(main, example)
	if opts.TypeScript {
		w.run(nil, filepath.Join(must(os.Getwd()), "node_modules/.bin/tsc"), "--strict", "--skipLibCheck", "--module", "nodenext", main)
		command[1] = "main.mjs"
	}
	return string(w.run(nil, command...))
}
