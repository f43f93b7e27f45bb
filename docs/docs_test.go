// Package docs holds the manual, and the tests that keep it true.
package docs

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rebound-go/rebound/internal/builtin"
	"github.com/rebound-go/rebound/internal/command/check"
	"github.com/rebound-go/rebound/internal/command/cli"
	"github.com/rebound-go/rebound/internal/command/sim"
	"github.com/rebound-go/rebound/internal/profile"
	"github.com/rebound-go/rebound/internal/spec"
	"github.com/rebound-go/rebound/toolcall"
)

var update = flag.Bool("update", false, "rewrite the generated parts")

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	here, _ := filepath.Glob("*.md")
	above, _ := filepath.Glob("../*.md")
	for _, path := range append(here, above...) {
		all[path] = read(t, path)
	}
	return all
}

func eachBlock(t *testing.T, language string, visit func(page, block string)) {
	fence, found := regexp.MustCompile("(?s)```"+language+"\n(.*?)```"), false
	for page, text := range pages(t) {
		for _, match := range fence.FindAllStringSubmatch(text, -1) {
			visit(page, match[1])
			found = true
		}
	}
	if !found {
		t.Errorf("no %s block was found", language)
	}
}

func TestGoSamplesComeFromCodeThatTestsRun(t *testing.T) {
	squash := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources strings.Builder
	err := filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") || strings.HasSuffix(path, ".go") && strings.Contains(path, "examples") {
			sources.WriteString(squash(read(t, path)))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	eachBlock(t, "go", func(page, block string) {
		for part := range strings.SplitSeq(block, "\n\n") {
			if !strings.Contains(sources.String(), squash(part)) {
				t.Errorf("%s: no test or example holds:\n%s", page, part)
			}
		}
	})
}

func TestEveryPublicPackageHasAnExample(t *testing.T) {
	clause := regexp.MustCompile(`(?m)^package (\w+)`)
	example := regexp.MustCompile(`(?m)^func Example\w*\(\)`)
	public := map[string]bool{} // by folder
	err := filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "bench", "e2e", "examples", "internal", "testdata"}, entry.Name()):
			return filepath.SkipDir
		case strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") && clause.FindStringSubmatch(read(t, path))[1] != "main":
			public[filepath.Dir(path)] = true
		}
		return nil
	})
	if err != nil || len(public) == 0 {
		t.Fatal("found no package:", err)
	}
	for folder := range public {
		tests, _ := filepath.Glob(filepath.Join(folder, "*_test.go"))
		if !slices.ContainsFunc(tests, func(path string) bool { return example.MatchString(read(t, path)) }) {
			t.Errorf("the package in %s has no Example function", folder)
		}
	}
}

func TestPolicyLinesParse(t *testing.T) {
	eachBlock(t, "rebound", func(page, block string) {
		for line := range strings.Lines(block) {
			if _, err := builtin.Parse(line); err != nil {
				t.Errorf("%s: %s: %v", page, line, err)
			}
		}
	})
}

func TestProfilesAndScenariosLoad(t *testing.T) {
	eachBlock(t, "yaml", func(page, block string) {
		_, err := profile.Parse(page, []byte(block))
		if strings.Contains(block, "policies:") {
			_, err = sim.Parse(page, []byte(block))
		}
		if err != nil {
			t.Error(err)
		}
	})
}

// A console block is one command and all that it prints.
func TestCommandsPrintWhatTheDocsShow(t *testing.T) {
	word := regexp.MustCompile(`'[^']*'|\S+`)
	eachBlock(t, "console", func(page, block string) {
		command, want, _ := strings.Cut(block, "\n")
		args := word.FindAllString(strings.TrimPrefix(command, "$ rebound"), -1)
		for i, arg := range args {
			args[i] = strings.Trim(arg, "'")
		}
		var got strings.Builder
		if cli.Main(args, &got, &got); got.String() == want {
			return
		}
		if !*update {
			t.Errorf("%s: %s prints:\n%s", page, command, &got)
		} else if err := os.WriteFile(page, []byte(strings.Replace(read(t, page), block+"```", command+"\n"+got.String()+"```", 1)), 0o644); err != nil {
			t.Fatal(err)
		}
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	samples := regexp.MustCompile("(?s)```.*?```")
	slugs := strings.NewReplacer(" ", "-", "'", "", ",", "", "`", "", ".", "", ":", "", "(", "", ")", "") // as GitHub makes them of headings
	for page, text := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(samples.ReplaceAllString(text, ""), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor := match[2]; anchor != "" &&
				!strings.Contains(slugs.Replace(strings.ToLower(read(t, target))), "#-"+anchor[1:]+"\n") {
				t.Errorf("%s: %s has no heading %s", page, target, anchor)
			}
		}
	}
}

func code(text string) string {
	if text == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(text, "|", `\|`) + "`"
}

func generated() map[string]string {
	parts := map[string]string{"presets": "| Name | Line |\n|---|---|\n"}
	for _, name := range builtin.PresetNames() {
		steps, _ := builtin.Preset(name)
		parts["presets"] += fmt.Sprintf("| %s | %s |\n", code(name), code(steps.String()))
	}
	parts["transient"] = "```text\n" + toolcall.Transient().String() + "\n```\n"
	parts["findings"] = "| Code | Severity | Meaning |\n|---|---|---|\n"
	for _, rule := range check.Rules {
		parts["findings"] += fmt.Sprintf("| %s | %s | %s |\n", code(rule.Code), rule.Severity, rule.Summary)
	}
	for _, kind := range builtin.Kinds() {
		parts[kind.Name] = keyTable(kind)
	}
	return parts
}

func keyTable(kind *spec.Kind) string {
	table := "| Key | Value | Default | Meaning |\n|---|---|---|---|\n"
	for _, key := range kind.Keys {
		name, initial := code(key.Name), code(key.Default.String())
		if key.Alias != "" {
			name += " or " + code(key.Alias)
		}
		if key.Form&spec.Required != 0 {
			initial = "required"
		}
		table += fmt.Sprintf("| %s | %s | %s | %s |\n", name, key.Accepts(), initial, key.Help)
	}
	return table
}

func TestGeneratedPartsAreCurrent(t *testing.T) {
	all := pages(t)
	for name, want := range generated() {
		begin, found := "<!-- generated: "+name+" -->\n", false
		for page, text := range all {
			before, rest, ok := strings.Cut(text, begin)
			got, after, _ := strings.Cut(rest, "<!-- end -->")
			if found = found || ok; !ok || got == want {
				continue
			}
			all[page] = before + begin + want + "<!-- end -->" + after
			if !*update {
				t.Errorf("%s: %s is out of date; run make docs", page, name)
			} else if err := os.WriteFile(page, []byte(all[page]), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if found {
			continue
		}
		if !*update {
			t.Errorf("no page has a place for %s; run make docs", name)
			continue
		}
		all["language.md"] = strings.Replace(all["language.md"], "## Presets", "## "+name+"\n\n"+begin+want+"<!-- end -->\n\n## Presets", 1)
		if err := os.WriteFile("language.md", []byte(all["language.md"]), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
